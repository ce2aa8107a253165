package state

import "syscall"

func adviseHugePages(slab []byte) {
	_ = syscall.Madvise(slab, syscall.MADV_HUGEPAGE) // only a hint, which a kernel may not know
}
