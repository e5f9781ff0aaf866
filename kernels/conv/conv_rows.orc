# Adds three taps to a row of sums. An ORC program has at most eight sources, so the nine taps of a
# kernel take three passes.

.function conv_orc_add_three
.dest 4 sum float
.source 4 a float
.source 4 b float
.source 4 c float
.floatparam 4 tap_a
.floatparam 4 tap_b
.floatparam 4 tap_c
.temp 4 product
.temp 4 total

mulf product, a, tap_a
addf total, sum, product
mulf product, b, tap_b
addf total, total, product
mulf product, c, tap_c
addf sum, total, product
