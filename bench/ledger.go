package main

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"time"
)

// One account in this many is audited: the ledger knows its balance, and asks for it.
const auditEvery = 1024

// ledger generates postings for the app "balances", whose state is as large as the number of accounts makes it.
type ledger struct {
	random   *rand.Rand
	accounts int
	balances []int // of the audited accounts
	line     []byte
}

func newLedger(seed uint64) *ledger { return &ledger{random: rand.New(rand.NewPCG(seed, 1))} }

// Each of these picks the account for a posting.

func (l *ledger) opened() int {
	if l.accounts%auditEvery == 0 {
		l.balances = append(l.balances, 0)
	}
	l.accounts++
	return l.accounts - 1
}

func (l *ledger) uniform() int { return l.random.IntN(l.accounts) }

// recent favours the newest accounts: the mean age is a hundredth of the oldest's.
func (l *ledger) recent() int {
	return max(0, l.accounts-1-int(l.random.ExpFloat64()*float64(l.accounts)/100))
}

// post writes n postings.
func (l *ledger) post(w io.Writer, n int, pick func() int) error {
	for l.line = l.line[:0]; n > 0; n-- {
		account, cents := pick(), 1+l.random.IntN(100_000)
		if account%auditEvery == 0 {
			l.balances[account/auditEvery] += cents
		}
		if l.line = appendPosting(l.line, account, cents); len(l.line) >= 1<<16 || n == 1 {
			if _, err := w.Write(l.line); err != nil {
				return err
			}
			l.line = l.line[:0]
		}
	}
	return nil
}

// appendPosting avoids fmt, to stay well ahead of the engine. A posting of no cents asks for the balance.
func appendPosting(line []byte, account, cents int) []byte {
	var id [8]byte
	binary.BigEndian.PutUint64(id[:], scatter(uint64(account)))
	line = hex.AppendEncode(append(line, `{"account":"acct_`...), id[:])
	line = strconv.AppendInt(append(line, `","cents":`...), int64(cents), 10)
	return append(line, "}\n"...)
}

// ask checks the balance of the i-th audited account. It may be short of the ledger's, down to least.
func (l *ledger) ask(p *process, i, least int) (took time.Duration, err error) {
	reply, took, err := p.roundTrip(appendPosting(nil, i*auditEvery, 0))
	if err != nil {
		return 0, err
	}
	var got struct{ Balance int }
	if err := json.Unmarshal(reply, &got); err != nil || got.Balance < least || got.Balance > l.balances[i] {
		return 0, fmt.Errorf("wrong answer: the balance is from %d to %d, but got %s", least, l.balances[i], reply)
	}
	return took, nil
}

// audit checks every audited account.
func (l *ledger) audit(p *process, least []int) error {
	for i := range l.balances {
		if _, err := l.ask(p, i, least[i]); err != nil {
			return err
		}
	}
	return nil
}
