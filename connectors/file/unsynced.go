package file

import (
	"errors"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/eventflux-go/eventflux/vfs"
)

// unsynced is the files and folders that have changes which are not yet durable. It syncs them by name,
// so that a file can be closed meanwhile without waiting for the disk. It is safe for concurrent use.
type unsynced struct {
	mu     sync.Mutex
	paths  map[string]bool // true for a folder
	busy   sync.Mutex      // held while syncing, so that nobody overtakes a sync that took their path
	failed error           // after which the system may have dropped the data, and would not say so again
}

func (u *unsynced) add(path string, dir bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.paths == nil {
		u.paths = map[string]bool{}
	}
	u.paths[path] = dir
}

func (u *unsynced) sync(fsys vfs.FS) error {
	u.busy.Lock()
	defer u.busy.Unlock()
	u.mu.Lock()
	paths := u.paths
	u.paths = nil
	u.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		switch {
		case u.failed != nil:
		case paths[path]:
			u.failed = unlessMissing(fsys.SyncDir(path))
		default:
			u.failed = unlessMissing(syncFile(fsys, path)) // a file is synced before it is rolled
		}
	}
	return u.failed
}

func syncFile(fsys vfs.FS, path string) error {
	file, err := fsys.OpenFile(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
