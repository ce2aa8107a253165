package scalar

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/vec"
)

// form is one overload. Its signature is at once the rule for matching, the help in errors and the
// reference: "s STRING|BYTES, n BIGINT [, pad STRING] -> STRING". A last parameter that ends in "..."
// repeats. A result that is spelled like a parameter has the type of that parameter.
type form struct {
	signature string
	impl      impl
}

// impl completes a binding, whose Params and Result follow the signature so far.
type impl func(b *binding) error

type binding struct {
	Bound
	args []Arg
}

// typeWords gives the kinds that a word of a signature stands for. ANY stands for all.
var typeWords = func() map[string][]vec.Kind {
	words := map[string][]vec.Kind{
		"INTEGER": {vec.Int, vec.BigInt},
		"NUMBER":  {vec.Int, vec.BigInt, vec.Float, vec.Double, vec.Decimal},
		"MONTHS":  {vec.IntervalMonths},
	}
	for kind := vec.Boolean; kind <= vec.Interval; kind++ {
		words[kind.String()] = []vec.Kind{kind}
	}
	for kind := vec.Array; kind <= vec.Row; kind++ {
		words[kind.String()] = []vec.Kind{kind}
	}
	words["TIMESTAMP"] = []vec.Kind{vec.Timestamp, vec.TimestampTZ}
	return words
}()

func (f form) parts() (params, result string) {
	params, result, _ = strings.Cut(f.signature, "-> ")
	return strings.TrimSpace(params), result
}

func (f form) show(name string) string {
	params, result := f.parts()
	switch left, right, binary := strings.Cut(params, ", "); {
	case name == Subscript:
		return fmt.Sprintf("%s[%s] -> %s", left, right, result)
	case binary && isSymbol(name) && !strings.Contains(params, "["):
		return fmt.Sprintf("%s %s %s -> %s", left, name, right, result)
	}
	return fmt.Sprintf("%s(%s) -> %s", name, params, result)
}

func isSymbol(name string) bool { return name[0] < 'a' || name[0] > 'z' }

// words returns the type word of each of n arguments, or false if the form does not take n.
func (f form) words(n int) (words []string, ok bool) {
	params, _ := f.parts()
	required := math.MaxInt
	for token := range strings.FieldsSeq(params) {
		if token[0] == '[' {
			required = min(required, len(words))
		}
		if word := strings.Trim(token, "[],."); word != "" && word[0] < 'a' {
			words = append(words, word)
		}
	}
	required = min(required, len(words))
	for strings.Contains(params, "...") && len(words) < n {
		words = append(words, words[len(words)-1])
	}
	return words[:min(n, len(words))], required <= n && n <= len(words)
}

// misfit is the cost of what does not fit, and more than any sum of other costs.
const misfit = 1 << 30

// match returns the types that the form gives to the arguments, and how far they are from their own.
func (f form) match(args []Arg, literals bool) (b Bound, cost int) {
	words, ok := f.words(len(args))
	if !ok {
		return b, misfit
	}
	for i, word := range words {
		t, price := fit(args[i], word, literals)
		if price == misfit {
			return b, misfit
		}
		b.Params, cost = append(b.Params, t), cost+price
	}
	_, result := f.parts()
	if i := slices.Index(words, result); i >= 0 {
		b.Result = b.Params[i]
	} else if kinds := typeWords[result]; kinds != nil {
		b.Result = kinds[0].Type()
	}
	return b, cost
}

// fit returns the nearest type among those that word stands for.
func fit(arg Arg, word string, literals bool) (best vec.Type, cost int) {
	from := arg.Type.Kind
	if word == "ANY" {
		return arg.Type, 0
	}
	cost = misfit
	for choice := range strings.SplitSeq(word, "|") {
		for _, kind := range typeWords[choice] {
			t, price := kind.Type(), misfit
			switch {
			case from == kind:
				return arg.Type, 0
			case from == vec.Null && kind.IsNested():
				price = 2 // so that a bare NULL is text where it could be either
			case from == vec.Null, from == vec.Int && kind == vec.BigInt, from == vec.Float && kind == vec.Double:
				price = 1
			case from.IsInteger() && kind == vec.Decimal:
				t, price = asDecimal(arg.Type), 2
			case from == vec.Date && kind == vec.Timestamp:
				t, price = vec.Type{Kind: kind}, 2
			case from.IsNumber() && kind == vec.Double:
				price = 3
			case literals && isLiteral(arg) && spelledAsText(kind):
				price = 4
			}
			if price < cost {
				best, cost = t, price
			}
		}
	}
	return best, cost
}

// resolve binds the form that is nearest to the arguments, and the first of those that are equally near.
func resolve(f *Function, forms []form, args []Arg) (*Bound, error) {
	// '5' + 1 is text against a number, not a date plus a day.
	literals := !isSymbol(f.Name) || !slices.ContainsFunc(args, func(a Arg) bool { return a.Type.Kind.IsNumber() })
	b, least := binding{args: args}, misfit
	var chosen impl
	for _, form := range forms {
		if bound, cost := form.match(args, literals); cost < least {
			b.Bound, least, chosen = bound, cost, form.impl
		}
	}
	if chosen == nil {
		return nil, wrongCall(f, forms, args)
	}
	if err := chosen(&b); err != nil {
		return nil, fmt.Errorf("%s: %w", label(f.Name), err)
	}
	return &b.Bound, nil
}

func label(name string) string {
	if isSymbol(name) {
		return "operator " + name
	}
	return name
}

// wrongCall lists what f takes. Of many forms it shows the first few that suit one of the arguments.
func wrongCall(f *Function, forms []form, args []Arg) error {
	const mostShown = 4
	var all, near []string
	for i, form := range forms {
		call := f.Signatures[i][:strings.LastIndex(f.Signatures[i], " -> ")]
		all = append(all, call)
		words, ok := form.words(len(args))
		for n, word := range words {
			if _, cost := fit(args[n], word, false); ok && cost == 0 {
				near = append(near, call)
				break
			}
		}
	}
	if len(all) > mostShown && near != nil {
		all = near
	}
	return fmt.Errorf("%s does not take (%s); use %s", label(f.Name), typeList(args, ", "),
		strings.Join(all[:min(mostShown, len(all))], ", or "))
}

func typeList(args []Arg, separator string) string {
	types := make([]string, len(args))
	for i, arg := range args {
		types[i] = arg.Type.String()
	}
	return strings.Join(types, separator)
}

// unify casts all the arguments to one type, and returns it.
func (b *binding) unify() (vec.Type, error) {
	t, ok := Unify(b.args)
	if !ok {
		distinct := slices.CompactFunc(slices.Clone(b.args), func(x, y Arg) bool { return x.Type.Kind == y.Type.Kind })
		return t, fmt.Errorf("cannot compare %s; CAST one to the other's type", typeList(distinct, " with "))
	}
	b.castAll(t)
	return t, nil
}

func (b *binding) castAll(t vec.Type) {
	for i := range b.Params {
		b.Params[i] = t
	}
}

// folded returns argument i cast to its parameter's type, or nil if it is not a constant that can be.
func (b *binding) folded(i int) *vec.Vector {
	arg := b.args[i]
	if arg.Const == nil || arg.Type == b.Params[i] {
		return arg.Const
	}
	out := vec.New(b.Params[i], 1)
	if arg.Type.Kind == vec.Null || arg.Const.IsNull(0) {
		out.SetNull(0)
		return out
	}
	cast, err := Cast(arg.Type, out.Type, false)
	if err != nil {
		return nil
	}
	cast.New()(&Call{
		Args: []*vec.Vector{arg.Const}, Sel: vec.All(1), Out: out, Arena: new(vec.Arena),
		OnError: func(_ int32, failure error) { err = failure },
	})
	if err != nil {
		return nil
	}
	return out
}

// constant returns the value that the kernel will see for argument i, if that is known and not NULL.
func constant[T vec.Value](b *binding, i int) (value T, ok bool) {
	if v := b.folded(i); v != nil && !v.IsNull(0) {
		return vec.Values[T](v)[0], true
	}
	return value, false
}
