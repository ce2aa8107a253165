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
	// rounds lists the junctions and tickers, in that order too.
	rounds   []*vertex
	tickers  []operator.Ticker
	triggers []*trigger
	// scripted takes the rows of the script, and deadLetters those of failures, for each stream.
	scripted    map[*plan.Stream]*vertex
	deadLetters map[*plan.Stream]*deadLetters
	unmerged    map[plan.Node]bool
	routers     map[*plan.Routing]*router
}

type vertex struct {
	// One of make and makeJunction builds the operator. Without either, rows pass straight through.
	make         func(operator.Site) operator.Operator
	makeJunction func(operator.Site) operator.Junction
	inputBlames  []blame    // of a junction
	schema       vec.Schema // of the rows that it passes on
	parallel     bool
	front        bool
	blame        blame
	scope        string
	ins          []*vertex
	outs         []edge
	node         plan.Node // that it runs, if any
	meter        *meter
	// place is, for a scan of a staggered stream, that of its query among the stream's readers.
	place int

	instance operator.Operator
	junction operator.Junction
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
	v.ins, g.vertices = inputs, append(g.vertices, v)
	return v
}

// join returns a vertex with the rows of all inputs.
func (g *graph) join(schema vec.Schema, inputs []*vertex) *vertex {
	if len(inputs) == 1 {
		return inputs[0]
	}
	merge := func(site operator.Site) operator.Junction { return operator.NewMerge(schema, len(inputs), site) }
	return g.add(&vertex{schema: schema, makeJunction: merge}, inputs...)
}

func (e *Engine) build() {
	g := &e.graph
	g.scripted, g.deadLetters = map[*plan.Stream]*vertex{}, map[*plan.Stream]*deadLetters{}
	e.resumeServing()
	e.resumeCopies()
	e.queryAccounts, e.streamMeters, e.books = map[*plan.Query]*queryAccount{}, map[*plan.Stream]*meter{}, map[string][]*meter{}
	g.unmerged, g.routers = plan.LookedUpChanges(e.app), map[*plan.Routing]*router{}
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

	results, lastRead, streams := map[*plan.Query]*vertex{}, map[*plan.Query]*plan.Stream{}, map[*plan.Stream]*vertex{}
	for _, s := range e.app.Streams {
		for _, q := range s.Readers {
			lastRead[q] = s
		}
	}
	for _, s := range e.app.Streams {
		rows := e.buildStream(s, sources[s], results)
		if s.Keyed != nil {
			rows = g.addNode(s.Keyed, blame{stream: s, ownRow: true}, scopes, rows)
		}
		e.meterStream(s, rows)
		if streams[s] = rows; s.Watched {
			g.add(&vertex{make: func(operator.Site) operator.Operator { return tap{e.Observer, s} }}, rows)
		}
		if e.Serve {
			e.addOutlet(s, rows)
		} else {
			e.addCopy(s, rows)
		}
		for _, p := range ports[s] {
			from := rows
			if s.Updating {
				from = g.add(&vertex{make: operator.NewRealChanges}, rows)
			}
			g.add(&vertex{make: func(operator.Site) operator.Operator { return p }}, from)
		}
		if s.Outside != nil {
			streams[s] = e.addTable(s, rows)
		}
		for _, q := range s.Readers {
			if lastRead[q] == s {
				e.queryAccounts[q] = &queryAccount{of: q, name: queryNames[q]}
				results[q], _ = g.addQuery(q.Root, e.queryAccounts[q], streams, scopes)
			}
		}
	}
	e.meterQueries()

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
		if ticks || v.junction != nil {
			g.rounds = append(g.rounds, v)
		}
	}
	for _, s := range e.sources {
		e.findExits(s, s.root)
	}
	e.watchSinks()
	e.takeReading()
}

// buildStream returns the vertex that has all of a stream's rows.
func (e *Engine) buildStream(s *plan.Stream, from *source, results map[*plan.Query]*vertex) *vertex {
	g := &e.graph
	var inputs []*vertex
	for _, q := range s.Feeders {
		inputs = append(inputs, results[q])
	}
	if s.Scripted || s.Open || s.Inputs() == 0 { // the script's end is then the stream's
		g.scripted[s] = g.add(&vertex{})
		inputs = append(inputs, g.scripted[s])
	}
	if s.Trigger != nil {
		inputs = append(inputs, g.addTrigger(s))
	}
	if s.TakesFails {
		inputs = append(inputs, e.addDeadLetters(s))
	}
	if len(inputs) > 0 && s.Watermark != nil {
		stamp := func(site operator.Site) operator.Operator {
			if e.errand != nil {
				site.Next = withoutMarks(site.Next)
			}
			return operator.NewWatermark(s.EventTime, s.Watermark.Delay, site)
		}
		unstamped := g.join(s.Schema, inputs)
		inputs = []*vertex{g.add(&vertex{make: stamp, scope: savedName(s)}, unstamped)}
		e.offerInlet(s, unstamped, inputs[0])
	}
	if from != nil {
		from.root = g.add(&vertex{front: true, schema: s.Schema})
		inputs = append(inputs, from.root)
	}
	if s.Edited != nil {
		e.offerInlet(s, g.scripted[s], nil)
		return e.addEdited(s, inputs)
	}
	rows := g.join(s.Schema, inputs)
	if e.offerInlet(s, rows, nil); s.InTurns {
		return e.addFork(s, rows)
	}
	return rows
}

// addQuery adds the vertices of a query's nodes. It returns the last, and whose the failures after that are.
func (g *graph) addQuery(node plan.Node, query *queryAccount, streams map[*plan.Stream]*vertex, scopes map[plan.Node]string) (*vertex, blame) {
	if scan, ok := node.(*plan.Scan); ok {
		at := blame{stream: scan.Stream, query: query.name, ownRow: true}
		v := query.add(g.addNode(node, at, scopes, g.inputOf(scan, streams[scan.Stream])))
		if scan.Stream.Staggered {
			v.place = slices.Index(scan.Stream.Readers, query.of)
		}
		return v, at
	}
	var inputs []*vertex
	var blames []blame
	for _, input := range node.Inputs() {
		v, at := g.addQuery(*input, query, streams, scopes)
		inputs, blames = append(inputs, v), append(blames, at)
	}
	if union, ok := node.(*plan.Union); ok {
		written := slices.Clone(inputs)
		for i, operand := range union.Order {
			inputs[i] = written[operand]
		}
	}
	at := blames[0]
	at.ownRow = at.ownRow && len(inputs) == 1
	v := query.add(g.addNode(node, at, scopes, inputs...))
	v.inputBlames, at.ownRow = blames, at.ownRow && v.scope == ""
	return v, at
}

func (g *graph) addNode(node plan.Node, at blame, scopes map[plan.Node]string, inputs ...*vertex) *vertex {
	v := &vertex{node: node, schema: node.Schema(), parallel: operator.IsParallel(node), blame: at, scope: scopes[node]}
	switch {
	case len(inputs) > 1:
		v.makeJunction = func(site operator.Site) operator.Junction { return operator.NewJunction(node, site) }
	case g.unmerged[node]:
		v.make = func(site operator.Site) operator.Operator {
			return &operator.Unmerged{Merger: operator.New(node, site).(operator.Merger)}
		}
	default:
		v.make = func(site operator.Site) operator.Operator { return operator.New(node, site) }
	}
	return g.add(v, inputs...)
}

// instantiate builds the one instance of a vertex, after those that it feeds.
func (e *Engine) instantiate(v *vertex) {
	site := operator.Site{Env: &e.env, State: e.env.Store.Scope(v.scope), Next: e.leaving(v, fanout(v.outs, e.inputAt))}
	site.Fail = func(b *operator.Batch, row int32, err error) {
		e.failRow(v.blame, b, row, e.renumbered.event(b.Seq[row]), err)
	}
	switch {
	case v.makeJunction != nil:
		site.FailInput = func(input int, b *operator.Batch, row int32, err error) {
			e.failRow(v.inputBlames[input], b, row, e.renumbered.event(b.Seq[row]), err)
		}
		v.junction = v.makeJunction(site)
	case v.make != nil:
		v.instance = v.make(site)
	default:
		v.instance = site.Next
	}
}

// inputAt returns the operator that an edge leads to.
func (e *Engine) inputAt(at edge) operator.Operator {
	if at.to.junction != nil {
		return e.entering(at.to, at.to.junction.Input(at.input))
	}
	if at.to.place > 0 {
		return operator.NewStagger(at.to.place, e.entering(at.to, at.to.instance))
	}
	return e.entering(at.to, at.to.instance)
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
		next := e.inputAt(out)
		interleaved := operator.Site{Env: &e.env, Next: tracingOrigin(s, len(s.exits), next)}
		s.exits = append(s.exits, exit{next, operator.NewMerge(from.schema, 1, interleaved)})
	}
}
