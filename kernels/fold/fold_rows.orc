# Folds one row of one frame into a projection. There is a program for each pixel format.
#
# `skip` is all ones where the pixel is the sentinel and `enabled` is all ones. A skipped pixel adds
# 0 to the sum and the count, and offers the format's smallest value to the maximum.

.function fold_orc_add_U8
.dest 8 sum int64_t
.dest 4 count uint32_t
.dest 1 max uint8_t
.source 1 pixel uint8_t
.param 1 sentinel
.param 1 enabled
.temp 1 skip
.temp 1 kept
.temp 2 t16
.temp 4 t32
.temp 8 t64

cmpeqb skip, pixel, sentinel
andb skip, skip, enabled
andnb kept, skip, pixel
convubw t16, kept
convuwl t32, t16
convulq t64, t32
addq sum, sum, t64
convsbw t16, skip
convswl t32, t16
addl t32, t32, 1
addl count, count, t32
maxub max, max, kept

.function fold_orc_add_U16
.dest 8 sum int64_t
.dest 4 count uint32_t
.dest 2 max uint16_t
.source 2 pixel uint16_t
.param 2 sentinel
.param 2 enabled
.temp 2 skip
.temp 2 kept
.temp 4 t32
.temp 8 t64

cmpeqw skip, pixel, sentinel
andw skip, skip, enabled
andnw kept, skip, pixel
convuwl t32, kept
convulq t64, t32
addq sum, sum, t64
convswl t32, skip
addl t32, t32, 1
addl count, count, t32
maxuw max, max, kept

.function fold_orc_add_U32
.dest 8 sum int64_t
.dest 4 count uint32_t
.dest 4 max uint32_t
.source 4 pixel uint32_t
.param 4 sentinel
.param 4 enabled
.temp 4 skip
.temp 4 kept
.temp 4 t32
.temp 8 t64

cmpeql skip, pixel, sentinel
andl skip, skip, enabled
andnl kept, skip, pixel
convulq t64, kept
addq sum, sum, t64
addl t32, skip, 1
addl count, count, t32
maxul max, max, kept

.function fold_orc_add_S8
.dest 8 sum int64_t
.dest 4 count uint32_t
.dest 1 max int8_t
.source 1 pixel int8_t
.param 1 sentinel
.param 1 enabled
.temp 1 skip
.temp 1 kept
.temp 2 t16
.temp 4 t32
.temp 8 t64

cmpeqb skip, pixel, sentinel
andb skip, skip, enabled
andnb kept, skip, pixel
convsbw t16, kept
convswl t32, t16
convslq t64, t32
addq sum, sum, t64
convsbw t16, skip
convswl t32, t16
addl t32, t32, 1
addl count, count, t32
andb skip, skip, 0x80
orb kept, kept, skip
maxsb max, max, kept

.function fold_orc_add_S16
.dest 8 sum int64_t
.dest 4 count uint32_t
.dest 2 max int16_t
.source 2 pixel int16_t
.param 2 sentinel
.param 2 enabled
.temp 2 skip
.temp 2 kept
.temp 4 t32
.temp 8 t64

cmpeqw skip, pixel, sentinel
andw skip, skip, enabled
andnw kept, skip, pixel
convswl t32, kept
convslq t64, t32
addq sum, sum, t64
convswl t32, skip
addl t32, t32, 1
addl count, count, t32
andw skip, skip, 0x8000
orw kept, kept, skip
maxsw max, max, kept

.function fold_orc_add_S32
.dest 8 sum int64_t
.dest 4 count uint32_t
.dest 4 max int32_t
.source 4 pixel int32_t
.param 4 sentinel
.param 4 enabled
.temp 4 skip
.temp 4 kept
.temp 4 t32
.temp 8 t64

cmpeql skip, pixel, sentinel
andl skip, skip, enabled
andnl kept, skip, pixel
convslq t64, kept
addq sum, sum, t64
addl t32, skip, 1
addl count, count, t32
andl skip, skip, 0x80000000
orl kept, kept, skip
maxsl max, max, kept
