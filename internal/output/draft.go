package output

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/qvdelta/qvdelta/internal/fault"
)

// installPatience is how long a rename is tried again. Windows refuses it while Qlik reads the file.
const installPatience = 2 * time.Minute

const draftSuffix = ".tmp"

// ErrOvertaken is returned when the file changed after it was looked at: the draft may be older.
var ErrOvertaken = errors.New("the file was replaced by someone else during the rewrite")

// Draft is the next content of a file, in a temporary file.
type Draft struct {
	*os.File
	found *Found
}

// NewDraft starts a replacement of the file that was found.
func (f *Found) NewDraft() (*Draft, error) {
	name := beside(f.Path, "."+rand.Text()[:8]+draftSuffix)
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return nil, explain(f.Path, err)
	}
	// The umask, or the mode of the file that is replaced, decides who reads it.
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, explain(f.Path, err)
	}
	if f.Info != nil {
		_ = file.Chmod(f.Info.Mode().Perm()) // some shares have no modes
	}
	return &Draft{File: file, found: f}, nil
}

// Discard removes a draft that was not installed.
func (d *Draft) Discard() {
	_, _ = d.Close(), os.Remove(d.Name())
}

// Explain adds the next step to an error from writing the draft.
func (d *Draft) Explain(err error) error { return explain(d.found.Path, err) }

// Install syncs the draft and renames it into place, unless the file has changed since it was
// found. A foreign file is kept, under the name that is returned. waiting is told, once, why the
// rename is being tried again.
func (d *Draft) Install(ctx context.Context, table string, waiting func(error)) (backup string, err error) {
	if err := errors.Join(d.Sync(), d.Close()); err != nil {
		return "", d.Explain(err)
	}
	d.found.Close() // Windows may not replace a file that is open
	fault.At(table, "synced")
	if d.found.State == Foreign {
		if backup, err = keep(d.found.Path); err != nil {
			return "", fmt.Errorf("cannot back up %s: %w", d.found.Path, err)
		}
	}
	deadline := time.Now().Add(installPatience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		again, err := d.rename(table)
		if !again || time.Now().After(deadline) {
			return backup, d.Explain(err)
		}
		if waiting != nil && pause == time.Second {
			waiting(err)
			waiting = nil
		}
		select {
		case <-ctx.Done():
			return backup, ctx.Err()
		case <-time.After(pause):
		}
	}
}

// rename holds the lock for one attempt only, so that a waiting consumer holds up no other.
func (d *Draft) rename(table string) (again bool, err error) {
	path := d.found.Path
	lock := flock.New(beside(path, ".lock"), flock.SetPermissions(0o666))
	if locked, err := lock.TryLock(); err != nil {
		return false, err
	} else if !locked {
		return true, fmt.Errorf("another consumer holds %s, and may be frozen", lock.Path())
	}
	defer lock.Close()

	now, err := Look(path)
	if err != nil {
		return false, err
	}
	now.Close()
	if !d.found.same(now) && !fault.Without("position-check") {
		return false, ErrOvertaken
	}
	fault.At(table, "checked")
	if err = fault.Error(table, "rename"); err == nil {
		err = os.Rename(d.Name(), path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, ErrOvertaken // the draft was taken for an abandoned one
	}
	if err != nil {
		return inUse(err), err
	}
	fault.At(table, "renamed")
	if err := syncFolder(filepath.Dir(path)); err != nil {
		return false, err
	}
	if !fault.Without("position-check") {
		removeDrafts(path, 0) // whoever is writing them has just been overtaken
	}
	return false, writeReceipt(path)
}

// writeReceipt writes over the last one in place, so that neither a crash nor a full disk empties it.
func writeReceipt(path string) error {
	file, err := os.OpenFile(beside(path, ".receipt"), os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(rand.Text())
	return errors.Join(err, file.Close())
}

// RemoveAbandoned removes the drafts of a file that nobody has written to for a while.
func RemoveAbandoned(path string, age time.Duration) {
	if !fault.Without("position-check") {
		removeDrafts(path, age)
	}
}

func removeDrafts(path string, age time.Duration) {
	folder, prefix := filepath.Split(beside(path, "."))
	entries, _ := os.ReadDir(folder) // what stays is tried again at the next rewrite
	for _, entry := range entries {
		rest, ok := strings.CutPrefix(entry.Name(), prefix)
		if !ok || len(rest) != 8+len(draftSuffix) || !strings.HasSuffix(rest, draftSuffix) {
			continue
		}
		if info, err := entry.Info(); err == nil && (age == 0 || time.Since(info.ModTime()) > age) {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}

func explain(path string, err error) error {
	var fix string
	switch {
	case err == nil:
		return nil
	case isFull(err):
		fix = "make room there: a rewrite needs as much as the file takes"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		fix = "give this user the right to read and write that folder, and check that no program keeps the file open"
	case errors.Is(err, syscall.ENOTDIR):
		fix = "the output setting must name a folder"
	default:
		return err
	}
	return fmt.Errorf("cannot replace %s: %w; %s", path, err, fix)
}
