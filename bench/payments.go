package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"time"
)

// payment is a card payment as a gateway might log it. No stream declares Device or Tags.
type payment struct {
	ID       int         `json:"id"`
	Time     string      `json:"ts"`
	Card     string      `json:"card"`
	Merchant string      `json:"merchant"`
	Country  *string     `json:"country"`
	Amount   json.Number `json:"amount"`
	Currency string      `json:"currency"`
	Device   *device     `json:"device,omitempty"`
	Risk     *float64    `json:"risk"`
	Approved bool        `json:"approved"`
	Latency  int         `json:"latency_ms"`
	Email    string      `json:"email,omitempty"`
	Memo     string      `json:"memo,omitempty"`
	Tags     []string    `json:"tags,omitempty"`
}

type device struct {
	System string     `json:"os"`
	Place  [2]float64 `json:"geo"`
	Trust  struct {
		Rooted bool `json:"rooted"`
		Days   int  `json:"age_days"`
	} `json:"trust"`
}

var (
	firstPayment = time.Date(2025, time.December, 31, 9, 0, 0, 0, time.UTC)

	shops = []string{
		"Corner Grocer", "Café Zoë", "Fuel Stop", "Müller & Söhne", "City Transit", "Books, Maps and More",
		"東京ラーメン", "Pharmacy Plus", "Книжный мир",
		`The "Anchor" Inn`, "Padaria São João", "Cloud Hosting",
	}
	markets = []struct{ country, currency string }{
		{"US", "USD"}, {"DE", "EUR"}, {"GB", "GBP"}, {"FR", "EUR"}, {"JP", "JPY"}, {"BR", "BRL"}, {"IN", "INR"},
		{"ES", "EUR"}, {"CA", "CAD"}, {"PL", "PLN"}, {"SE", "SEK"}, {"MX", "MXN"},
	}
	domains = []string{"example.com", "mail.example.org", "Example.NET", "post.example", "büro.example"}
	systems = []string{"Android 15", "iOS 18.2", "Windows 11", "terminal"}
	tags    = []string{"contactless", "recurring", "3ds", "wallet"}
	memos   = []string{
		"order INV-%d", "Order INV-%d, gift wrapped 🎁", "table %d\nthank you", "refund of ref=%d",
		"Rechnung Nr. %d für März", `scan C:\receipts\%d.pdf`, "subscription renewal, seat %d of the team plan",
	}
)

const (
	paymentGap = 50 * time.Millisecond
	// Payments are shuffled in runs of this many, which keeps their disorder within the stream's watermark.
	shuffleRun = 64
)

// payments generates a log in which ids rise and no two times are equal. A few cards and merchants are very busy.
type payments struct {
	random           *rand.Rand
	cards, merchants *rand.Zipf
	slots            []int
	made             int
}

func newPayments(seed uint64) *payments {
	random := rand.New(rand.NewPCG(seed, 0))
	return &payments{
		random:    random,
		cards:     rand.NewZipf(random, 1.05, 20, 2_000_000),
		merchants: rand.NewZipf(random, 1.3, 3, 5_000),
	}
}

func (g *payments) next() payment {
	r, id := g.random, g.made
	g.made++
	if id%shuffleRun == 0 {
		g.slots = r.Perm(shuffleRun)
	}
	slot := id - id%shuffleRun + g.slots[id%shuffleRun]
	at := firstPayment.Add(time.Duration(slot)*paymentGap + time.Duration(r.Int64N(int64(paymentGap))))
	card, merchant := g.cards.Uint64(), int(g.merchants.Uint64())
	market := &markets[r.IntN(1+r.IntN(len(markets)))]
	cents := 1 + int(math.Exp(7.8+1.3*r.NormFloat64()))
	p := payment{
		ID:       id,
		Time:     at.Format("2006-01-02T15:04:05.000Z"),
		Card:     fmt.Sprintf("tok_%016x", scatter(card)),
		Merchant: fmt.Sprintf("%s #%d", shops[merchant%len(shops)], merchant),
		Amount:   json.Number(fmt.Sprintf("%d.%02d", cents/100, cents%100)),
		Currency: market.currency,
		Approved: g.percent(93),
		Latency:  20 + int(80*r.ExpFloat64()),
	}
	if g.percent(97) {
		p.Country = &market.country
	}
	if g.percent(90) {
		p.Risk = new(r.Float64() * r.Float64())
	}
	if g.percent(70) {
		p.Email = fmt.Sprintf("user.%d@%s", card, domains[card%uint64(len(domains))])
	}
	if g.percent(40) {
		p.Memo = fmt.Sprintf(memos[r.IntN(len(memos))], r.IntN(1_000_000))
	}
	if g.percent(60) {
		p.Device = &device{System: systems[r.IntN(len(systems))]}
		p.Device.Place = [2]float64{float64(r.IntN(180e4)-90e4) / 1e4, float64(r.IntN(360e4)-180e4) / 1e4}
		p.Device.Trust.Rooted, p.Device.Trust.Days = g.percent(2), r.IntN(2000)
	}
	if g.percent(25) {
		p.Tags = tags[r.IntN(len(tags)):]
	}
	return p
}

func (g *payments) percent(p int) bool { return g.random.IntN(100) < p }

// line is the next payment as a line of JSON.
func (g *payments) line() []byte {
	line, _ := json.Marshal(g.next()) // every payment can be encoded
	return append(line, '\n')
}

// scatter turns neighbouring numbers into distinct ones that look unrelated.
func scatter(n uint64) uint64 { return (n + 1) * 0x9e3779b97f4a7c15 }

// generate writes the input "json".
func (b *bench) generate(rows int) error {
	g := newPayments(b.seed)
	return b.create(b.Inputs["json"].File, func(w io.Writer) {
		for range rows {
			_, _ = w.Write(g.line())
		}
	})
}

// generateDamaged writes the input "damaged": one line in a hundred is cut short, or has no number for its amount.
func (b *bench) generateDamaged(rows int) error {
	g := newPayments(b.seed)
	return b.create(b.Inputs["damaged"].File, func(w io.Writer) {
		for range rows {
			line := g.line()
			switch g.random.IntN(200) {
			case 0: // within a string: after a cut between tokens, DuckDB can lose the next line too
				line = append(line[:bytes.IndexByte(line, '#')], '\n')
			case 1:
				line = bytes.Replace(line, []byte(`"amount":`), []byte(`"amount":"n/a","was":`), 1)
			}
			_, _ = w.Write(line)
		}
	})
}

// create makes a file in the data folder. It reports any error in writing, so fill need not.
func (b *bench) create(name string, fill func(io.Writer)) error {
	f, err := os.Create(b.path(name))
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, 1<<16)
	fill(w)
	return errors.Join(w.Flush(), f.Close())
}
