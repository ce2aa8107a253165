package engine

import (
	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/internal/plan"
)

// router is the vertex of a stream's [plan.Routing], with the route of each that it feeds.
type router struct {
	*vertex
	routes []plan.Route
}

// inputOf returns the vertex that is to feed a scan, given the one that has all rows of its stream.
func (g *graph) inputOf(scan *plan.Scan, rows *vertex) *vertex {
	routing := scan.Stream.Routing
	if routing == nil {
		return rows
	}
	route, routed := routing.Routes[scan]
	if !routed {
		return rows
	}
	r := g.routers[routing]
	if r == nil {
		r = &router{}
		build := func(site operator.Site) operator.Operator {
			return countingRouted(operator.NewRouter(routing, r.routes, site), r.outs)
		}
		r.vertex, g.routers[routing] = g.add(&vertex{make: build}, g.addNode(routing.Shared, blame{}, nil, rows)), r
	}
	r.routes = append(r.routes, route)
	return r.vertex
}
