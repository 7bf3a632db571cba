// Package journal keeps, under the data folder, what must outlive a process and is on no topic:
// each table's last errors, and the triggers that are still owed.
package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/qvdelta/qvdelta/internal/config"
)

const version = 1

// Journal is the records of one prefix and group. Several processes may share it: each record is a
// file, replaced whole. Work never fails for it: what cannot be written is held in memory.
type Journal struct {
	producers, consumers string // folders
	output               string
	log                  *slog.Logger

	unsaved      sync.Map // path to content
	warn, marked sync.Once
}

// New returns a configuration's journal. It makes no folder until there is something to keep.
func New(cfg *config.Config, log *slog.Logger) *Journal {
	folder := filepath.Join(cfg.Data, "status", "prefix-"+cfg.Kafka.Prefix)
	return &Journal{producers: folder, consumers: filepath.Join(folder, "group-"+url.QueryEscape(cfg.Kafka.Group)+".d"), output: cfg.Output, log: log}
}

func (j *Journal) path(table, role string) string {
	folder := j.consumers
	if role == Producer {
		folder = j.producers
	}
	return filepath.Join(folder, table+"."+role+".json")
}

// versioned starts every record.
type versioned struct {
	Version int `json:"v"`
}

func (j *Journal) read(path string, into any) (found bool, err error) {
	held, _ := j.unsaved.Load(path)
	data, ok := held.([]byte)
	if !ok {
		data, err = os.ReadFile(path)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	var head versioned
	if json.Unmarshal(data, &head) == nil && head.Version > version {
		return false, fmt.Errorf("%s was written by a newer qvdelta; upgrade this one", path)
	}
	if json.Unmarshal(data, into) != nil || head.Version < 1 {
		return false, fmt.Errorf("%s is damaged; the next cycle or rewrite replaces it", path)
	}
	return true, nil
}

func (j *Journal) write(path string, record any) {
	data, _ := json.Marshal(record) // texts, numbers and times of today
	data = append(data, '\n')
	if err := replace(path, data); err != nil {
		j.unsaved.Store(path, data)
		j.warn.Do(func() {
			j.log.Warn("errors and owed triggers will not outlive this process; set `data` to a folder that it may write", "error", err)
		})
		return
	}
	j.unsaved.Delete(path)
}

func (j *Journal) remove(path string) {
	j.unsaved.Delete(path)
	_ = os.Remove(path) // there is seldom one, and the next success tries again
}

func replace(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "*.tmp")
	if err != nil {
		return err
	}
	_ = draft.Chmod(0o644) // for `status` under another user; some shares have no modes
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
	}
	return err
}

type outputRecord struct {
	versioned
	Output string `json:"output"`
}

func (j *Journal) outputPath() string { return filepath.Join(j.consumers, "output.json") }

// WroteOutput notes that the output folder is written from this machine.
func (j *Journal) WroteOutput() {
	j.marked.Do(func() {
		if !j.WritesOutput() {
			data, _ := json.Marshal(outputRecord{versioned{version}, j.output})
			_ = replace(j.outputPath(), append(data, '\n')) // a consumer needs no data folder
		}
	})
}

// WritesOutput tells an output folder that was lost from one that is on another machine.
func (j *Journal) WritesOutput() bool {
	var record outputRecord
	found, _ := j.read(j.outputPath(), &record)
	return found && record.Output == j.output
}
