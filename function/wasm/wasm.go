// Package wasm runs SQL functions that are compiled to WebAssembly. List [Language] among an app's extensions:
//
//	CREATE FUNCTION risk(amount DOUBLE, country STRING) RETURNS DOUBLE LANGUAGE WASM AS 'risk.wasm';
//
// A module can reach no file, network, environment variable or real clock, and its memory and time are limited. It may
// import WASI preview 1, as Go's and Rust's do, and any _initialize is called first. It exports:
//
//	memory
//	eventflux_input(size i32) i32  returns the address of room for the next input
//	<name>(rows i32) i64           returns the address of its output, shifted up by 32, plus the length
//
// The input is the arguments of each row in turn. A row with a NULL argument gives NULL, and is left out. The output
// has, for each row, a byte 0 and the value, a byte 1 for NULL, or a byte 2 and the text of an error.
//
// All is little-endian. A FLOAT or DOUBLE is 8 bytes of IEEE 754. A STRING, BYTES or JSON is a 4-byte length and the
// bytes. Any other is an 8-byte integer: 0 or 1 for a BOOLEAN, days since 1970 for a DATE, and microseconds for a
// TIME, TIMESTAMP or INTERVAL.
//
// If a call traps or passes a limit, its rows are tried again one at a time, so that only those at fault fail.
package wasm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/eventflux-go/eventflux/function"
	"github.com/eventflux-go/eventflux/option"
	"github.com/eventflux-go/eventflux/vec"
)

var (
	export  = option.String("export", "The function's name in the module. By default, its name in SQL.")
	memory  = option.Size("memory", "The most memory that one instance of the module may have.").Default("64MiB")
	timeout = option.Duration("timeout", "The longest that one call may take.").Default("1s")
)

// Language is LANGUAGE WASM, whose body is the path of a module.
var Language = &function.Language{
	Name:    "wasm",
	Options: option.Spec{export, memory, timeout},
	New:     func() function.Compiler { return modules{}.compile },
}

const (
	inputExport = "eventflux_input"
	pageSize    = 64 << 10
	mostBytes   = 256 << 20 // of a module's file
	// leastStart is allowed for a module to start, which may take far longer than a call does.
	leastStart = 10 * time.Second
)

// modules has an app's compiled modules, which its functions share. They hold no goroutine and no file, and their
// code is unmapped when they are collected.
type modules map[moduleKey]*module

type moduleKey struct {
	path  string
	pages uint32
}

type module struct {
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
}

func (all modules) compile(ctx context.Context, d function.Definition) (*function.Bound, error) {
	for _, t := range append(slices.Clip(d.Params), d.Result) {
		if t.Kind == vec.Decimal || t.Kind.IsNested() || d.Result.Kind == vec.JSON {
			return nil, errors.New("a WebAssembly function takes no DECIMAL, ARRAY, MAP or ROW, and returns none of those nor JSON; " +
				"use a STRING, and CAST it")
		}
	}
	size := memory.Get(d.Options)
	if size < pageSize || size > 4<<30 {
		return nil, memory.Errorf("memory must be from 64KiB to 4GiB")
	}
	f := &compiled{Definition: d, export: export.Get(d.Options), timeout: timeout.Get(d.Options)}
	if f.timeout <= 0 {
		return nil, timeout.Errorf("timeout must be more than 0")
	} else if f.export == "" {
		f.export = d.Name
	}

	key := moduleKey{d.Body, uint32(size / pageSize)}
	if f.module = all[key]; f.module == nil {
		var err error
		if f.module, err = load(ctx, d, key.pages); err != nil {
			return nil, err
		}
		all[key] = f.module
	}
	if err := errors.Join(f.expect(inputExport, api.ValueTypeI32), f.expect(f.export, api.ValueTypeI64)); err != nil {
		return nil, err
	}
	first, err := f.start()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.Body, err)
	}
	f.idle = append(f.idle, first)
	return &function.Bound{Params: d.Params, Result: d.Result, Fallible: true, New: func() function.Kernel { return f.kernel }}, nil
}

func load(ctx context.Context, d function.Definition, pages uint32) (*module, error) {
	file, err := d.FS.OpenFile(d.Body, os.O_RDONLY, 0)
	var code []byte
	if err == nil {
		code, err = io.ReadAll(io.LimitReader(file, mostBytes+1))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the module: %w", err)
	} else if len(code) > mostBytes {
		return nil, fmt.Errorf("%s is larger than 256MiB, which is the limit", d.Body)
	}

	config := wazero.NewRuntimeConfig().WithMemoryLimitPages(pages).WithCloseOnContextDone(true).WithDebugInfoEnabled(false)
	m := &module{runtime: wazero.NewRuntimeWithConfig(ctx, config)}
	if _, err = wasi_snapshot_preview1.Instantiate(ctx, m.runtime); err == nil {
		m.compiled, err = m.runtime.CompileModule(ctx, code)
	}
	if err == nil && m.compiled.ExportedMemories()["memory"] == nil {
		err = errors.New("it exports no memory")
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot load %s as a WebAssembly module: %w", d.Body, err), m.runtime.Close(ctx))
	}
	return m, nil
}

// compiled is one function. Its kernels share its instances, of which there are as many as calls have overlapped.
type compiled struct {
	function.Definition
	*module
	export  string
	timeout time.Duration

	mu   sync.Mutex
	idle []*instance
}

// expect checks that the module exports a function of one i32.
func (f *compiled) expect(name string, result api.ValueType) error {
	found := f.compiled.ExportedFunctions()[name]
	if found == nil || !slices.Equal(found.ParamTypes(), []api.ValueType{api.ValueTypeI32}) ||
		!slices.Equal(found.ResultTypes(), []api.ValueType{result}) {
		return fmt.Errorf("%s does not export the function %s(i32) %s", f.Body, name, api.ValueTypeName(result))
	}
	return nil
}

func (f *compiled) kernel(c *function.Call) {
	err := f.try(c, c.Sel)
	for i, row := range c.Sel {
		if err != nil && len(c.Sel) > 1 {
			f.kernel(&function.Call{Args: c.Args, Sel: c.Sel[i : i+1], Out: c.Out, Arena: c.Arena, OnError: c.OnError})
		} else if err != nil {
			c.Fail(row, fmt.Errorf("%s: %w", f.Name, err))
		}
	}
}

// try sets the results of some rows, or else none of them.
func (f *compiled) try(c *function.Call, sel []int32) (err error) {
	var in *instance
	f.mu.Lock()
	if last := len(f.idle) - 1; last >= 0 {
		in, f.idle = f.idle[last], f.idle[:last]
	}
	f.mu.Unlock()
	if in == nil {
		if in, err = f.start(); err != nil {
			return err
		}
	}

	defer func() { // also when the arena stops the kernel
		if err != nil { // nothing is known of the state that it is in
			err = errors.Join(err, in.Close(context.Background()))
			return
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.idle = append(f.idle, in)
	}()
	in.buffer = appendRows(in.buffer[:0], c.Args, sel)
	output, err := in.call(len(sel), f.timeout)
	if err != nil {
		return err
	}
	return f.setResults(c, sel, output)
}
