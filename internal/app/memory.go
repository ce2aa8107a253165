package app

import (
	"github.com/KimMachineGun/automemlimit/memlimit"
)

// usableMemory returns the bytes that the process may use: its container's limit, or else the machine's.
func usableMemory() int64 {
	const guess = 4 << 30
	total, err := memlimit.FromSystem()
	if err != nil {
		total = guess
	}
	if limit, err := memlimit.FromCgroup(); err == nil {
		total = min(total, limit)
	}
	return int64(total)
}
