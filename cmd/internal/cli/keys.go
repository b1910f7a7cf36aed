package cli

import (
	"context"
	"time"

	"github.com/linkscan/linkscan/cmd/internal/terminal"
)

// awaitKey waits for a key, and calls meanwhile a few times a second: Windows has no signal for a
// resized terminal. If ctx ends first, the key is Interrupt, and the keyboard must not be read again.
func awaitKey(ctx context.Context, keys *terminal.Keyboard, meanwhile func()) (terminal.Key, error) {
	type press struct {
		key terminal.Key
		err error
	}
	pressed := make(chan press, 1)
	go func() {
		key, err := keys.Key()
		pressed <- press{key, err}
	}()
	ticker := time.NewTicker(200 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case p := <-pressed:
			return p.key, p.err
		case <-ctx.Done():
			return terminal.Interrupt, context.Cause(ctx)
		case <-ticker.C:
			meanwhile()
		}
	}
}
