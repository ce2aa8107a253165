//go:build !linux

package stdio

// enlargePipe does nothing, since only Linux lets the size of a pipe be set.
func enlargePipe(any) {}
