package plan

import (
	"fmt"
	"slices"

	"github.com/eventflux-go/eventflux/internal/expr"
)

// fewestRoutes is about where an index, and a copy of each row that it finds, start to cost less than scans do.
const fewestRoutes = 8

// Routing is an index that gives each of many scans of a stream only the rows that may pass its filters. Unlike
// [Rules] it leaves their queries as they are, so those can do anything, and fail.
type Routing struct {
	// Shared reads the stream for all of them.
	Shared *Scan
	// Index is of its columns.
	Index
	Routes map[*Scan]Route
}

// Route leads to a scan.
type Route struct {
	// Rule is its number in the index, which scans with the same boxes share.
	Rule int
	// Timed says that something after it may depend on the watermark.
	Timed bool
}

func (r *Routing) String() string {
	return fmt.Sprintf("%d scans, indexed by %s", len(r.Routes), expr.Join(r.Values()))
}

// routeScans gives a routing to each stream that has enough scans which compare something with a constant.
func routeScans(app *App) {
	remembered := map[*Stream]bool{}
	for _, s := range slices.Backward(app.Streams) {
		var chains []*chain
		timed := map[*Scan]bool{}
		for _, q := range s.Readers {
			isTimed, own := remembered[q.Target], len(chains)
			Walk(q.Root, func(n Node) {
				_, stateful := n.(Stateful)
				isTimed = isTimed || stateful || len(n.Inputs()) > 1
				if c := chainTo(n); c != nil && c.scan.Stream == s {
					if c.scan != n { // it lengthens the last
						chains = chains[:len(chains)-1]
					}
					chains = append(chains, c)
				}
			})
			for _, c := range chains[own:] {
				timed[c.scan] = isTimed
			}
			remembered[s] = remembered[s] || isTimed
		}
		if remembered[s] = remembered[s] || s.IsTable || s.Updating; len(chains) >= fewestRoutes && !s.IsTable && !s.Updating {
			s.Routing = newRouting(s, chains, timed)
		}
	}
}

func newRouting(s *Stream, chains []*chain, timed map[*Scan]bool) *Routing {
	subjects, rules := indexFilters(chains)
	r := &Routing{Shared: &Scan{Stream: s, Columns: Indexes(len(s.Schema))}, Index: Index{Subjects: subjects}, Routes: map[*Scan]Route{}}
	// A row that fails is reported whole, unless it is the record of a source.
	wanted := slices.Repeat([]bool{s.Source == nil || s.Inputs() > 1}, len(s.Schema))
	numbers := map[string]int{}
	for i, rule := range rules {
		if rule.findsAll() {
			continue
		}
		name, scan := rule.name(), chains[i].scan
		if _, known := numbers[name]; !known {
			numbers[name], r.Boxes = len(r.Boxes), append(r.Boxes, rule.boxes)
		}
		r.Routes[scan] = Route{numbers[name], timed[scan]}
		for _, column := range scan.Columns {
			wanted[column] = true
		}
	}
	if len(r.Routes) < fewestRoutes {
		return nil
	}
	markUsed(wanted, r.Values()...)
	r.renumber(r.Shared.prune(wanted))
	return r
}
