package expr

import (
	"fmt"

	"github.com/eventflux-go/eventflux/vec"
)

// A function such as repeat can make megabytes of a small row. A batch of those is computed a few rows at a time.
const (
	// pieceBytes is the most that is computed at once for several rows.
	pieceBytes = 4 << 20
	// rowBytes is the most that is computed for one.
	rowBytes = 256 << 20
)

var errTooLarge = fmt.Errorf("the values that are computed for this row come to more than %d MiB", rowBytes>>20)

// try computes some rows, unless they take too much room.
func (p *Program) try(sel []int32) (fits bool) {
	limit, failed := pieceBytes, len(p.failures)
	if len(sel) == 1 {
		limit = rowBytes
	}
	fits = p.arena.Within(limit, func() {
		for i, root := range p.roots {
			p.results[i] = root(sel)
		}
	})
	switch {
	case !fits: // and its kernels were stopped halfway
		p.roots, p.failures, p.piece = p.compileAll(p.exprs), p.failures[:failed], max(len(sel)/8, 1)
	case len(sel) == p.piece && p.arena.Size() < pieceBytes/4:
		p.piece = min(2*p.piece, p.longestPiece)
	}
	return fits
}

// gather computes rows a piece at a time and copies their results, until those take enough bytes. It returns how
// many rows that was, and never stops between the halves of an update.
func (p *Program) gather(sel []int32, changes []vec.Change, enough int) (done int) {
	if p.gathered == nil {
		p.gathered = &gathered{}
		for _, e := range p.exprs {
			p.gathered.cols = append(p.gathered.cols, vec.New(e.Type, 0))
		}
	}
	g := p.gathered
	g.arena.Reset()
	for _, v := range g.cols {
		v.Reset(p.rows)
		v.Plain = true
	}
	for done < len(sel) && (g.arena.Size() < enough || len(changes) > 0 && changes[sel[done]] == vec.UpdateAfter) {
		piece := sel[done:min(done+p.piece, len(sel))]
		switch {
		case p.try(piece):
			g.add(p.exprs, p.results, piece)
		case len(piece) > 1:
			continue
		default:
			p.failures = append(p.failures, Failure{piece[0], errTooLarge})
			for _, v := range g.cols {
				v.SetNull(piece[0])
			}
		}
		done += len(piece)
	}
	for i, e := range p.exprs {
		if p.results[i] = g.cols[i]; e.Op == Column { // whose values may be yet to come
			p.results[i] = p.cols[e.Index]
		}
	}
	return done
}

// gathered has the results of the pieces so far.
type gathered struct {
	cols  []*vec.Vector
	arena vec.Arena
}

func (g *gathered) add(exprs []*Expr, results []*vec.Vector, rows []int32) {
	for i, v := range g.cols {
		if exprs[i].Op == Column {
			continue
		}
		fill(v, results[i], rows)
		for _, row := range rows {
			if len(v.Strings) > 0 && !v.IsNull(row) {
				v.Strings[row] = g.arena.Clone(v.Strings[row])
			}
		}
	}
}
