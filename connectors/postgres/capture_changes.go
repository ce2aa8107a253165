package postgres

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/connectors/internal/sqltable"
	"github.com/eventflux-go/eventflux/vec"
)

func (s *stream) follow(ctx context.Context, chunk *connector.Chunk, message pglogrepl.Message) error {
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		if s.within, s.seen, s.unseen = true, 0, m.Xid; s.commit != uint64(m.FinalLSN) {
			s.commit, s.changes = uint64(m.FinalLSN), 0
		}
	case *pglogrepl.CommitMessage:
		s.within, s.unseen, s.lsn = false, 0, uint64(m.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		return s.locate(ctx, m)
	case *pglogrepl.InsertMessage:
		return s.change(ctx, chunk, m.RelationID, nil, m.Tuple)
	case *pglogrepl.UpdateMessage:
		return s.change(ctx, chunk, m.RelationID, m.OldTuple, m.NewTuple)
	case *pglogrepl.DeleteMessage:
		return s.change(ctx, chunk, m.RelationID, m.OldTuple, nil)
	case *pglogrepl.TruncateMessage:
		if slices.ContainsFunc(m.RelationIDs, s.facts.covers) {
			return fmt.Errorf("%s, or a partition of it, was emptied by TRUNCATE, which does not say what rows went; "+
				"start again with --fresh, and use DELETE in future", s.relation.Name)
		}
	}
	return nil
}

// locate finds the columns by name, as the table may be altered at any time.
func (s *stream) locate(ctx context.Context, m *pglogrepl.RelationMessage) error {
	// It may be a new partition. One that is described again may have been rewritten.
	if s.kind == "p" && !s.facts.covers(m.RelationID) || s.places[m.RelationID] != nil {
		if err := s.aside(ctx, s.checkFacts); err != nil {
			return err
		}
	}
	if !s.facts.covers(m.RelationID) {
		return nil
	}
	var places []int
	for i, c := range s.columns {
		at := slices.IndexFunc(m.Columns, func(sent *pglogrepl.RelationMessageColumn) bool { return sent.Name == c.Name })
		if at < 0 {
			return fmt.Errorf("the changes of %s no longer have the column '%s'", s.relation.Name, c.Name)
		} else if slices.Contains(s.key, i) && m.Columns[at].Flags&1 == 0 {
			return fmt.Errorf("column '%s' is not in the replica identity of '%s.%s'", c.Name, m.Namespace, m.RelationName)
		}
		places = append(places, at)
	}
	s.places[m.RelationID] = places
	return nil
}

// change appends the records of one change, unless it was read before. One to the key is a delete and an insert.
func (s *stream) change(ctx context.Context, chunk *connector.Chunk, table uint32, old, fresh *pglogrepl.TupleData) (err error) {
	places := s.places[table]
	if places == nil {
		return nil
	}
	if s.seen++; s.seen <= s.changes {
		return nil
	}
	unpack(s.old, old, places)
	unpack(s.fresh, fresh, places)
	for i, cell := range s.fresh {
		if isUnavailable(cell) && s.old[i] != nil {
			s.fresh[i] = s.old[i]
		}
	}
	data := chunk.Data
	leaves := old != nil && slices.ContainsFunc(s.key, func(i int) bool { return fresh == nil || !bytes.Equal(s.old[i], s.fresh[i]) })
	if leaves {
		data, err = s.records.row(data, 'd', s.old)
	}
	if fresh != nil && err == nil {
		if err = s.complete(ctx, leaves); err == nil {
			data, err = s.records.row(data, 'u', s.fresh)
		}
	}
	if err == nil {
		chunk.Data, s.changes = data, s.seen
	}
	return err
}

func unpack(cells [][]byte, tuple *pglogrepl.TupleData, places []int) {
	clear(cells)
	for i := 0; tuple != nil && i < len(cells); i++ {
		switch column := tuple.Columns[places[i]]; column.DataType {
		case pglogrepl.TupleDataTypeToast:
			cells[i] = unavailable
		case pglogrepl.TupleDataTypeText:
			if cells[i] = column.Data; column.Data == nil {
				cells[i] = []byte{}
			}
		}
	}
}

// complete asks the table for the large values that the log leaves out and the app cannot take from the row that it
// has: any if the row has moved to another key, and else those that are not strings. If one has changed since, a
// later change brings the same value.
func (s *stream) complete(ctx context.Context, moved bool) error {
	var wanted []*sqltable.Column
	var places []int
	for i, c := range s.columns {
		if kind := c.Declared.Kind; isUnavailable(s.fresh[i]) && (moved || kind != vec.String && kind != vec.Bytes && kind != vec.JSON) {
			wanted, places = append(wanted, c), append(places, i)
		}
	}
	if wanted == nil {
		return nil
	}
	var conditions []string
	var args []any
	for n, i := range s.key {
		conditions, args = append(conditions, fmt.Sprintf("%s = $%d", s.columns[i].Quoted, n+1)), append(args, s.fresh[i])
	}
	return s.aside(ctx, func(ctx context.Context, side conn) error {
		return side.Run(ctx, s.selection(wanted)+" WHERE "+strings.Join(conditions, " AND "), args, func(row [][]byte) {
			for n, i := range places {
				s.fresh[i] = bytes.Clone(row[n])
			}
		})
	})
}
