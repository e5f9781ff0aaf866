# One row step of spreading: into |= a | b. It serves both axes, and both forms of the bitmap.

.function pm2d_orc_gather_bits
.dest 1 into uint8_t
.source 1 a uint8_t
.source 1 b uint8_t
.temp 1 both

orb both, a, b
orb into, into, both
