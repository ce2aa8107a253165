package plan

import (
	"slices"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/internal/expr"
)

// planSources tells each source what the queries need of it.
func planSources(app *App) {
	scans := map[*Stream][]*Scan{}
	for _, q := range app.Queries {
		Walk(q.Root, func(n Node) {
			if scan, ok := n.(*Scan); ok {
				scans[scan.Stream] = append(scans[scan.Stream], scan)
			}
		})
	}
	orderMatters := map[*Stream]bool{}
	for _, s := range slices.Backward(app.Streams) {
		matters := s.Inputs() > 1 && !s.IsTable || s.Edited != nil // a table is loaded first, unless its rows' times are used
		for _, q := range s.Readers {
			Walk(q.Root, func(n Node) { matters = matters || len(n.Inputs()) > 1 && !s.IsTable })
			_, usesTime := usesTimeOf(s, q.Root)
			matters = matters || usesTime || orderMatters[q.Target] && !s.IsTable
		}
		orderMatters[s] = matters
		if s.Source != nil {
			s.Source.Timed = matters && s.Watermark != nil
			s.Source.Needs = storedNeeds(s, streamNeeds(s, scans[s]))
		}
	}
	findMeetings(app)
}

func findMeetings(app *App) {
	reaching := map[*Stream][]*Stream{} // the timed sources whose rows get to each stream
	for _, s := range app.Streams {
		if s.Source != nil && s.Source.Timed {
			s.Source.Meets, reaching[s] = map[*Stream]bool{}, append(reaching[s], s)
		}
		for _, source := range reaching[s] {
			for _, other := range reaching[s] {
				source.Source.Meets[other] = true
			}
			for _, q := range s.Readers {
				if !slices.Contains(reaching[q.Target], source) {
					reaching[q.Target] = append(reaching[q.Target], source)
				}
			}
		}
	}
}

func streamNeeds(s *Stream, scans []*Scan) []connector.Need {
	if s.Printed || s.Watched || s.Inputs() > 1 || s.InTurns || s.Keyed != nil {
		return slices.Repeat([]connector.Need{connector.NeedNow}, len(s.Schema))
	}
	needs := make([]connector.Need, len(s.Schema))
	for _, scan := range scans {
		// With several readers, a row that passes more than one filter would be completed more than once.
		early := make([]bool, len(scan.Columns))
		markUsed(early, scan.Filters...)
		for i, column := range scan.Columns {
			if needs[column] = connector.NeedLater; early[i] || len(scan.Filters) == 0 || len(scans) > 1 {
				needs[column] = connector.NeedNow
			}
		}
	}
	if s.Source.Timed {
		needs[s.EventTime] = connector.NeedNow
	}
	return needs
}

// storedNeeds follows needs back through computed columns. Those are evaluated for every row, so that
// which rows fail does not depend on the queries.
func storedNeeds(s *Stream, needs []connector.Need) []connector.Need {
	if s.Source.Compute == nil {
		return needs
	}
	stored, inputs := make([]connector.Need, len(s.Source.Stored)), make([]bool, len(s.Source.Stored))
	for i, e := range s.Source.Compute {
		if e.Op == expr.Column {
			stored[e.Index] = max(stored[e.Index], needs[i])
		} else {
			markUsed(inputs, e)
		}
	}
	for i := range stored {
		if inputs[i] {
			stored[i] = connector.NeedNow
		}
	}
	return stored
}
