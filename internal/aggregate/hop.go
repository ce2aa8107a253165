package aggregate

import (
	"github.com/eventflux-go/eventflux/internal/state"
)

// NewHopSet returns a set for windows that gain and lose whole groups. Its calls are of two sorts. A summary,
// such as a minimum, is small and quick to merge, but cannot lose a group again. A collection, such as the
// values of a DISTINCT, is as large as its input and too slow to merge for each window, but can.
func NewHopSet(in state.Scope, calls []Call) *Set { return newSet(in, calls, false, true) }

// MergeSummaries is [Set.Merge] for the summaries alone.
func (s *Set) MergeSummaries(dst, src state.Record) {
	for _, c := range s.summaries {
		c.merge(dst, src)
	}
}

// ClearSummaries leaves a group's summaries as if it had no rows.
func (s *Set) ClearSummaries(record state.Record) {
	for _, c := range s.summaries {
		c.free(record)
	}
	clear(record[:s.summaryWidth])
}

// Pour adds src's rows to a group's collections, or with a weight of -1 takes them out again.
func (s *Set) Pour(dstID state.ID, dst, src state.Record, weight int64) {
	for _, c := range s.collections {
		c.pour(dst, src, weight)
	}
	for _, d := range s.distinct {
		d.pour(dstID, dst, src, weight)
	}
}

// Borrow fills a record, only for reading results, with a copy of src's summaries and a view of its collections.
// More summaries may be merged into it, and they are to be cleared afterwards.
func (s *Set) Borrow(dst, src state.Record) {
	clear(dst[:s.summaryWidth])
	s.MergeSummaries(dst, src)
	copy(dst[s.summaryWidth:s.width], src[s.summaryWidth:])
}
