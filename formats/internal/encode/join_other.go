//go:build !amd64 || purego

package encode

var join = joinCopies
