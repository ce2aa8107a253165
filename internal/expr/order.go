package expr

import "math"

// OrderedBits turns the bits of a float into a word that compares as the float does, with -0 just below 0.
func OrderedBits(bits uint64) uint64 { return bits ^ (uint64(int64(bits)>>63) | 1<<63) }

// FloatOfOrdered undoes [OrderedBits].
func FloatOfOrdered(word uint64) float64 {
	return math.Float64frombits(word ^ (uint64(int64(^word)>>63) | 1<<63))
}
