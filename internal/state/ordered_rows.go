package state

import (
	"unsafe"

	"github.com/eventflux-go/eventflux/vec"
)

// As returns the first words of a record as a T, which must hold no pointers. Its fields are then part of the
// stored format.
func As[T any](record Record) *T {
	return (*T)(unsafe.Pointer(unsafe.SliceData(record[:WordsOf[T]()])))
}

// WordsOf returns the number of words that [As] takes.
func WordsOf[T any]() int {
	var value T
	return int(unsafe.Sizeof(value)+7) / 8
}

// Forest returns a way to link rows into trees, through the first two spare words of each.
func (r *Rows) Forest() *Forest { return &Forest{nodes: r.table} }

// Reserve adds a row without values, so that one which is removed before [Rows.Fill] costs no copying.
func (r *Rows) Reserve() (ID, Record) { return r.table.Add() }

// ReserveAll is Reserve for each selected row. It sets ids[row] and, for writing, records[row].
func (r *Rows) ReserveAll(sel []int32, ids []ID, records []Record) { r.table.addAll(sel, ids, records) }

// Fill gives each reserved row ids[row] the values of a selected row.
func (r *Rows) Fill(cols []*vec.Vector, sel []int32, ids []ID) {
	if len(sel) == 0 {
		return
	}
	r.encoded = r.layout.encodeStored(r.encoded, cols, sel)
	width := r.layout.width()
	for i, row := range sel {
		r.layout.fill(r.table.Edit(ids[row]), r.encoded[i*width:][:width])
	}
}

// Compare orders the value of a row against a column of a stored one. It says nothing if either is NULL.
func (r *Rows) Compare(v *vec.Vector, row int32, record Record, column int) (order int, storedIsNull bool) {
	c, words := &r.layout.columns[column], record[r.layout.start:]
	if storedIsNull = words[c.nullWord]&c.nullBit != 0; storedIsNull || v.IsNull(row) {
		return 0, storedIsNull
	}
	return c.Compare(v, row, words[c.at:]), false
}
