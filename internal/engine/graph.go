package engine

import (
	"slices"

	"github.com/eventflux-go/eventflux/internal/operator"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// graph is an app's operators and the ways between them.
//
// The vertices that a source reaches through parallel ones alone are its front. Each frame has its own
// instance of those. All others have one instance, which the stepper runs.
type graph struct {
	vertices []*vertex // each after all that feed it
	// rounds lists the merges and tickers, in that order too.
	rounds  []*vertex
	tickers []operator.Ticker
	// scripted takes the rows of the script, and deadLetters those of failures, for each stream.
	scripted    map[*plan.Stream]*vertex
	deadLetters map[*plan.Stream]*deadLetters
}

type vertex struct {
	// make builds the operator. If it and merges are zero, rows pass straight through.
	make     func(operator.Site) operator.Operator
	merges   int        // how many inputs it merges
	schema   vec.Schema // of the rows that it passes on
	parallel bool
	front    bool
	blame    blame
	scope    string
	outs     []edge

	instance operator.Operator
	merge    *operator.Merge
}

// edge leads to one input of a vertex.
type edge struct {
	to    *vertex
	input int
}

// add places a vertex after its inputs.
func (g *graph) add(v *vertex, inputs ...*vertex) *vertex {
	for i, from := range inputs {
		from.outs = append(from.outs, edge{v, i})
	}
	v.front = v.front || v.parallel && len(inputs) == 1 && inputs[0].front
	g.vertices = append(g.vertices, v)
	return v
}

// join returns a vertex with the rows of all inputs.
func (g *graph) join(schema vec.Schema, inputs []*vertex) *vertex {
	if len(inputs) == 1 {
		return inputs[0]
	}
	return g.add(&vertex{merges: len(inputs), schema: schema}, inputs...)
}

func (e *Engine) build() {
	g := &e.graph
	g.scripted, g.deadLetters = map[*plan.Stream]*vertex{}, map[*plan.Stream]*deadLetters{}
	scopes, queryNames := plan.StateNames(e.app), plan.QueryNames(e.app)
	sources, ports := map[*plan.Stream]*source{}, map[*plan.Stream][]*port{}
	for _, s := range e.sources {
		sources[s.stream] = s
	}
	for _, out := range e.outputs {
		for _, p := range out.ports {
			p.engine, ports[p.stream] = e, append(ports[p.stream], p)
		}
	}

	results := map[*plan.Query]*vertex{}
	for _, s := range e.app.Streams {
		rows := e.buildStream(s, sources[s], results)
		for _, p := range ports[s] {
			from := rows
			if s.Updating {
				from = g.add(&vertex{make: operator.NewRealChanges}, rows)
			}
			g.add(&vertex{make: func(operator.Site) operator.Operator { return p }}, from)
		}
		for _, q := range s.Readers {
			results[q] = g.addQuery(q.Root, rows, blame{stream: s, query: queryNames[q], ownRow: true}, scopes)
		}
	}

	for _, v := range slices.Backward(g.vertices) {
		if !v.front {
			e.instantiate(v)
		}
	}
	for _, v := range g.vertices {
		ticker, ticks := v.instance.(operator.Ticker)
		if ticks = ticks && v.make != nil; ticks {
			g.tickers = append(g.tickers, ticker)
		}
		if ticks || v.merge != nil {
			g.rounds = append(g.rounds, v)
		}
	}
	for _, s := range e.sources {
		e.findExits(s, s.root)
	}
}

// buildStream returns the vertex that has all of a stream's rows.
func (e *Engine) buildStream(s *plan.Stream, from *source, results map[*plan.Query]*vertex) *vertex {
	g := &e.graph
	var inputs []*vertex
	for _, q := range s.Feeders {
		inputs = append(inputs, results[q])
	}
	if s.Scripted || s.Inputs() == 0 { // the script's end is then the stream's
		g.scripted[s] = g.add(&vertex{})
		inputs = append(inputs, g.scripted[s])
	}
	if s.TakesFails {
		letters := &deadLetters{stream: s}
		g.deadLetters[s] = letters
		inputs = append(inputs, g.add(&vertex{make: letters.attach}))
	}
	if len(inputs) > 0 && s.Watermark != nil {
		stamp := func(site operator.Site) operator.Operator {
			return operator.NewWatermark(s.EventTime, s.Watermark.Delay, site)
		}
		inputs = []*vertex{g.add(&vertex{make: stamp, scope: savedName(s)}, g.join(s.Schema, inputs))}
	}
	if from != nil {
		from.root = g.add(&vertex{front: true, schema: s.Schema})
		inputs = append(inputs, from.root)
	}
	return g.join(s.Schema, inputs)
}

// addQuery adds the vertices of a query's nodes, and returns the last.
func (g *graph) addQuery(root plan.Node, input *vertex, at blame, scopes map[plan.Node]string) *vertex {
	plan.Walk(root, func(node plan.Node) {
		scope, stateful := scopes[node]
		input = g.add(&vertex{
			make:   func(site operator.Site) operator.Operator { return operator.New(node, site) },
			schema: node.Schema(), parallel: operator.IsParallel(node), blame: at, scope: scope,
		}, input)
		at.ownRow = at.ownRow && !stateful
	})
	return input
}

// instantiate builds the one instance of a vertex, after those that it feeds.
func (e *Engine) instantiate(v *vertex) {
	site := operator.Site{Env: &e.env, State: e.env.Store.Scope(v.scope), Next: fanout(v.outs, edge.operator)}
	site.Fail = func(b *operator.Batch, row int32, err error) { e.failRow(v.blame, b, row, b.Seq[row], err) }
	switch {
	case v.merges > 0:
		v.merge = operator.NewMerge(v.schema, v.merges, site)
	case v.make != nil:
		v.instance = v.make(site)
	default:
		v.instance = site.Next
	}
}

func (e edge) operator() operator.Operator {
	if e.to.merge != nil {
		return e.to.merge.Input(e.input)
	}
	return e.to.instance
}

func fanout(edges []edge, operatorOf func(edge) operator.Operator) operator.Operator {
	all := make(operator.Fanout, len(edges))
	for i, out := range edges {
		all[i] = operatorOf(out)
	}
	if len(all) == 1 {
		return all[0]
	}
	return all
}

// exit is a way out of a source's front.
type exit struct {
	next operator.Operator
	// interleave puts in order the rows of several partitions that share a round.
	interleave *operator.Merge
}

// findExits lists the exits of a source's front, in the order that a frame's instance of it meets them.
func (e *Engine) findExits(s *source, from *vertex) {
	for _, out := range from.outs {
		if out.to.front {
			e.findExits(s, out.to)
			continue
		}
		next := out.operator()
		s.exits = append(s.exits, exit{next, operator.NewMerge(from.schema, 1, operator.Site{Env: &e.env, Next: next})})
	}
}
