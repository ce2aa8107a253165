package operator

import (
	"github.com/eventflux-go/eventflux/internal/expr"
	"github.com/eventflux-go/eventflux/internal/plan"
	"github.com/eventflux-go/eventflux/vec"
)

// rules makes a copy of each row for each rule that an index finds, and then lets each of those rules test its own.
type rules struct {
	copier
	*ruleFinder
	tests  []ruleTest    // by rule
	labels []*vec.Vector // each with a row for each rule

	ruleOf  []int32 // of each copy
	testing []int32 // the rules that have copies to test
	passes  []bool
	passing []int32
}

type ruleTest struct {
	rest   []*expr.Program
	copies []int32
}

func newRules(node *plan.Rules, site Site) *rules {
	r := &rules{ruleFinder: newRuleFinder(&node.Index), tests: make([]ruleTest, len(node.Rules))}
	r.copier = copier{Site: site, out: newOutput(node.Schema()), fill: r.labelAndTest}
	for _, f := range node.Labels {
		r.labels = append(r.labels, vec.New(f.Type, len(node.Rules)))
		r.labels[len(r.labels)-1].Plain = true
	}
	for i, rule := range node.Rules {
		for _, condition := range rule.Rest {
			r.tests[i].rest = append(r.tests[i].rest, expr.Compile(condition))
		}
		for n, label := range rule.Labels {
			r.labels[n].Copy([]int32{int32(i)}, label.Value, vec.All(1))
			r.labels[n].Plain = r.labels[n].Plain && label.Value.Plain
		}
	}
	return r
}

func (r *rules) Push(b *Batch) {
	r.prepare(b, r.Now)
	for _, row := range b.Sel {
		for _, rule := range r.find(row) {
			r.ruleOf = append(r.ruleOf, rule)
			r.add(b, row)
		}
	}
	r.finish(b)
}

func (r *rules) labelAndTest() {
	out := r.out
	for i, v := range out.Cols[len(out.Cols)-len(r.labels):] {
		v.Copy(out.Sel, r.labels[i], r.ruleOf)
		v.Plain = r.labels[i].Plain
	}
	r.passes = vec.Resize(r.passes, out.Rows)
	for row, rule := range r.ruleOf {
		test := &r.tests[rule]
		if r.passes[row] = test.rest == nil; r.passes[row] {
			continue
		}
		if test.copies = append(test.copies, int32(row)); len(test.copies) == 1 {
			r.testing = append(r.testing, rule)
		}
	}
	for _, rule := range r.testing {
		test := &r.tests[rule]
		for i := 0; i < len(test.rest) && len(test.copies) > 0; i++ {
			holds, _ := test.rest[i].Eval(out.Cols, out.Rows, test.copies, r.Now)
			test.copies = holds[0].True(test.copies, test.copies)
		}
		for _, row := range test.copies {
			r.passes[row] = true
		}
		test.copies = test.copies[:0]
	}
	r.passing = vec.Where(r.passing, out.Sel, r.passes, true)
	out.Sel, r.ruleOf, r.testing = r.passing, r.ruleOf[:0], r.testing[:0]
}
