//go:build !amd64 || purego

package csv

var classify, extract = classifyWords, extractBits
