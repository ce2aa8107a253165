package xml

import (
	"slices"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/vec"
)

// framer holds back the markup that follows the last record within wrappers. So at the end of the input a
// decoder gets all of that at once, and can tell whether the root was closed.
type framer struct {
	splitter
	held      int  // the length of that markup
	exhausted bool // the last data ended with a record

	skipping bool
	carry    []byte // the end of the last piece that was skipped
}

func (l *layout) NewFramer() connector.Framer { return &framer{splitter: splitter{layout: l}} }

func (f *framer) Frame(data []byte) (whole int) {
	for {
		end, isRecord := f.next(vec.View(data[whole+f.held:]))
		if end < 0 {
			f.exhausted = whole == len(data)
			return whole
		}
		if f.held += end; isRecord || f.wrappers == nil {
			whole, f.held = whole+f.held, 0
		}
	}
}

func (f *framer) Unfinished() bool { return f.wrappers != nil && f.exhausted }

func (f *framer) Skip(piece []byte) int {
	const longestTag = 4096 // past which a tag is taken for text, so that memory stays bounded
	if !f.skipping {
		*f = framer{splitter: splitter{layout: f.layout}, skipping: true}
	}
	carried := len(f.carry)
	f.carry = append(f.carry, piece...)
	done := 0
	for {
		end, isRecord := f.next(vec.View(f.carry[done:]))
		if end < 0 {
			break
		}
		if done += end; isRecord {
			return max(done-carried, 0)
		}
	}
	f.carry, f.at = slices.Delete(f.carry, 0, max(done+f.at, len(f.carry)-longestTag)), 0
	return -1
}
