//go:build !amd64 || purego

package text

const useAVX2 = false

func integersAVX2([]int64, []string, []int32, int64) int          { return 0 }
func timestampsAVX2([]int64, []string, []int32, *stampReader) int { return 0 }
