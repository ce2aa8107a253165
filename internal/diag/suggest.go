package diag

import "strings"

// Nearest returns the candidate that is fewest slips of the fingers from name, ignoring letter case,
// if it is near enough to be what was meant.
func Nearest(name string, candidates []string) (nearest string, ok bool) {
	typed := []rune(strings.ToLower(name))
	best := min(len(typed)/3, 3) + 1
	if len(typed) == 2 {
		best++
	}
	for _, candidate := range candidates {
		meant := []rune(strings.ToLower(candidate))
		if max(len(meant)-len(typed), len(typed)-len(meant)) >= best {
			continue
		}
		if d := slips(typed, meant); d < best {
			nearest, ok, best = candidate, true, d
		}
	}
	return nearest, ok
}

// slips counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func slips(a, b []rune) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(old[j], row[j-1], old[j-1]) + 1
			switch {
			case a[i-1] == b[j-1]:
				row[j] = old[j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
