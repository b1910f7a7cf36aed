package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/linkscan/linkscan/platform"
)

// userFile is the layout of the user's own settings.
type userFile struct {
	Save struct {
		patterns
		MaxFileSize Size `toml:"max-file-size"`
		LinkTargets bool `toml:"link-targets"`
	} `toml:"save"`
	Retention retentionTable `toml:"retention"`
	Hold      holdTable      `toml:"hold"`
}

type retentionTable struct {
	Days     uint16 `toml:"days"`
	Count    uint32 `toml:"count"`
	MaxSize  Size   `toml:"max-size"`
	MinCount uint32 `toml:"min-count"`
}

type holdTable struct {
	Enabled     bool   `toml:"enabled"`
	Days        uint16 `toml:"days"`
	MaxFileSize Size   `toml:"max-file-size"`
	MaxFiles    uint32 `toml:"max-files"`
	MaxSize     Size   `toml:"max-size"`
}

// UserPath returns where the user's own settings are.
func UserPath() (string, error) {
	dir := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(dir) {
		var err error
		dir, err = defaultFolder()
		if err != nil {
			return "", err
		}
	}
	return filepath.Join(dir, "linkscan", "config.toml"), nil
}

// defaultFolder is [os.UserConfigDir], which fails on a relative XDG_CONFIG_HOME where the
// XDG specification says to ignore it.
func defaultFolder() (string, error) {
	if dir, err := os.UserConfigDir(); err == nil {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".config"), err
}

// User reads the user's settings alone.
func User() (*Settings, error) {
	file := defaultUserFile()
	path, err := UserPath()
	if err != nil {
		return file.settings(), nil //nolint:nilerr // without a home folder there are no settings
	}
	err = file.read(path)
	// A service account's home may be /dev/null.
	isAbsent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	if err != nil && !isAbsent {
		return nil, fmt.Errorf("%s: %w", path, platform.Cause(err))
	}
	return file.settings(), nil
}

func defaultUserFile() *userFile {
	retention := DefaultRetention()
	hold := DefaultHold()
	return &userFile{
		Retention: retentionTable{
			Days:     uint16(retention.Age / day),
			Count:    uint32(retention.Count),
			MaxSize:  Size(retention.Size),
			MinCount: uint32(retention.Least),
		},
		Hold: holdTable{
			Enabled:     hold.Enabled,
			Days:        uint16(hold.Keep / day),
			MaxFileSize: Size(hold.MaxFileSize),
			MaxFiles:    uint32(hold.MaxFiles),
			MaxSize:     Size(hold.MaxSize),
		},
	}
}

func (f *userFile) read(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return err
	}
	if len(data) > maxFileSize {
		return errors.New("it is larger than 1 MiB")
	}
	lines, err := decode(data, f)
	if err != nil {
		return err
	}
	// The decoder stores a bare number without asking Size.
	return cmp.Or(
		checkSize(lines, "save.max-file-size", f.Save.MaxFileSize),
		checkSize(lines, "retention.max-size", f.Retention.MaxSize),
		checkSize(lines, "hold.max-file-size", f.Hold.MaxFileSize),
		checkSize(lines, "hold.max-size", f.Hold.MaxSize),
	)
}

// checkSize returns an error if the file sets key to a size that is not positive.
func checkSize(lines valueLines, key string, size Size) error {
	line := lines.next(key)
	if line == 0 || size > 0 {
		return nil
	}
	return fmt.Errorf(`line %d: %d is not a size such as "500K", "100M" or "2G"`, line, int64(size))
}

func (f *userFile) explainUnknown(key string) string {
	return key + " is not a setting; [save] has include, exclude, max-file-size and link-targets, " +
		"[retention] has days, count, max-size and min-count, " +
		"and [hold] has enabled, days, max-file-size, max-files and max-size"
}

func (f *userFile) settings() *Settings {
	return &Settings{
		Save: Save{
			Include:     f.Save.Include,
			Exclude:     f.Save.Exclude,
			MaxFileSize: int64(f.Save.MaxFileSize),
			LinkTargets: f.Save.LinkTargets,
		},
		Retention: Retention{
			Age:   time.Duration(f.Retention.Days) * day,
			Count: int(f.Retention.Count),
			Size:  int64(f.Retention.MaxSize),
			Least: int(f.Retention.MinCount),
		},
		Hold: Hold{
			Enabled:     f.Hold.Enabled,
			Keep:        time.Duration(f.Hold.Days) * day,
			MaxFileSize: int64(f.Hold.MaxFileSize),
			MaxFiles:    int(f.Hold.MaxFiles),
			MaxSize:     int64(f.Hold.MaxSize),
		},
	}
}
