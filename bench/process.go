package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"time"
)

// usage is what a process cost. Linux starts a child's peak RSS at its parent's, so a part that reports memory
// streams its data and holds none.
type usage struct {
	cpu, wall time.Duration
	rss       int64
}

// forgetPeak keeps the memory that an earlier part held out of the next one's figures.
func forgetPeak() error {
	const resetPeakRSS = "5"
	runtime.GC() // what a pool refers to outlives one collection
	debug.FreeOSMemory()
	return os.WriteFile("/proc/self/clear_refs", []byte(resetPeakRSS), 0)
}

type process struct {
	cmd      *exec.Cmd
	cancel   context.CancelFunc
	deadline time.Time
	started  time.Time
	stdin    io.Writer
	stdout   *bufio.Reader
	stderr   bytes.Buffer
}

// start starts a program in the data folder. The caller must call wait, stop or kill.
func (b *bench) start(program string, args ...string) (*process, error) {
	p := &process{deadline: time.Now().Add(b.timeout)}
	ctx, cancel := context.WithDeadline(b.ctx, p.deadline)
	p.cmd, p.cancel = exec.CommandContext(ctx, program, args...), cancel
	p.cmd.Dir, p.cmd.Stderr = b.data, &p.stderr
	stdin, inErr := p.cmd.StdinPipe()
	stdout, outErr := p.cmd.StdoutPipe()
	p.stdin, p.stdout, p.started = stdin, bufio.NewReader(stdout), time.Now()
	if err := errors.Join(inErr, outErr, p.cmd.Start()); err != nil {
		cancel()
		return nil, err
	}
	return p, nil
}

// wait expects the process to exit with the given status.
func (p *process) wait(status int) (usage, error) {
	defer p.cancel()
	err := p.cmd.Wait()
	state := p.cmd.ProcessState
	if state == nil {
		return usage{}, err
	}
	used := usage{
		cpu:  state.UserTime() + state.SystemTime(),
		wall: time.Since(p.started),
		rss:  state.SysUsage().(*syscall.Rusage).Maxrss * 1024,
	}
	name := filepath.Base(p.cmd.Path)
	if time.Now().After(p.deadline) {
		return used, fmt.Errorf("%s ran past -timeout, with %s of CPU and %s", name, seconds(used.cpu), mib(used.rss))
	} else if state.ExitCode() != status {
		return used, fmt.Errorf("%s: %v, where %d was expected\n%.4000s", name, state, status, &p.stderr)
	}
	return used, nil
}

func (p *process) stop() (usage, error) {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // wait tells of an earlier exit
	return p.wait(0)
}

func (p *process) kill() (usage, error) {
	p.cancel()
	return p.wait(-1)
}

// abandon ends a process after err, and adds what the process has to say.
func (p *process) abandon(err error) error {
	_, exitErr := p.kill()
	return errors.Join(err, exitErr)
}

// cpu is the time that a live process has used, which the kernel counts in hundredths of a second.
func (p *process) cpu() (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	var user, system time.Duration
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[13:15], " "), &user, &system)
	return (user + system) * 10 * time.Millisecond, err
}

// roundTrip sends lines and waits for one in reply, which is valid until the next call.
func (p *process) roundTrip(lines []byte) (reply []byte, took time.Duration, err error) {
	sent := time.Now()
	if _, err = p.stdin.Write(lines); err == nil {
		reply, err = p.stdout.ReadSlice('\n')
	}
	return reply, time.Since(sent), err
}

// finish runs a program to its end, and gives its standard output.
func (b *bench) finish(status int, program string, args ...string) (string, usage, error) {
	p, err := b.start(program, args...)
	if err != nil {
		return "", usage{}, err
	}
	out, readErr := io.ReadAll(p.stdout)
	used, err := p.wait(status)
	return strings.TrimSpace(string(out)), used, errors.Join(err, readErr)
}

func (b *bench) output(program string, args ...string) (string, error) {
	out, _, err := b.finish(0, program, args...)
	return out, err
}
