# The row step of spreading, across and down and for both forms: into |= a | b.

.function pm2d_orc_gather_bits
.dest 1 into uint8_t
.source 1 a uint8_t
.source 1 b uint8_t
.temp 1 both

orb both, a, b
orb into, into, both
