package stdio

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// enlargePipe lets a pipe hold a whole chunk rather than 64 KiB. It leaves any other stream as it is.
func enlargePipe(stream any) {
	const size = 1 << 20 // the most that Linux allows without privilege
	if file, ok := stream.(syscall.Conn); ok {
		if raw, err := file.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, size) })
		}
	}
}
