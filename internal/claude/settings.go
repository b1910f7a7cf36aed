package claude

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"

	"github.com/linkscan/linkscan/platform"
)

// Settings files are edited by splicing text at the offsets that the parser gives,
// so every other byte stays.

// Timeout is how many seconds the client gives the hook.
const Timeout = 30

// Hook is one command in the client's settings.
type Hook struct {
	Type    string   `json:"type"`
	Command string   `json:"command"`
	Args    []string `json:"args,omitempty"`
	Timeout int      `json:"timeout"`
}

// If the program crashes, its status must not be 2, which would block the prompt.
const shellEnding = " hook run || exit 1"

// NewHook returns the hook that runs program. With quote it goes through a POSIX
// shell, which every client has on Unix; without, it is started directly.
func NewHook(program string, quote func(string) string) Hook {
	if quote == nil {
		return Hook{"command", program, []string{"hook", "run"}, Timeout}
	}
	return Hook{"command", quote(program) + shellEnding, nil, Timeout}
}

func (h *Hook) equal(other *Hook) bool {
	return h.Command == other.Command && slices.Equal(h.Args, other.Args)
}

// isOurs recognises linkscan's hook, wherever the program then was.
func (h *Hook) isOurs(current *Hook) bool {
	program, runs := strings.CutSuffix(strings.TrimSuffix(h.Command, " || exit 1"), " hook run")
	name := strings.ToLower(strings.Trim(program[strings.LastIndexAny(program, `/\`)+1:], `'"`))
	return h.equal(current) || (runs || slices.Equal(h.Args, []string{"hook", "run"})) && strings.TrimSuffix(name, ".exe") == "linkscan"
}

type hookGroup struct {
	Matcher string `json:"matcher,omitempty"`
	Hooks   []Hook `json:"hooks"`
}

// A document is a settings file that is being edited.
type document struct {
	text []byte
	top  hujson.Value
}

const byteOrderMark = "\ufeff"

func parseDocument(text []byte) (*document, error) {
	if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) {
		return nil, errors.New("it is saved as UTF-16; save it as UTF-8")
	}
	// Blanks stand in for a byte order mark, so that the offsets hold.
	padded := bytes.Clone(text)
	if bytes.HasPrefix(text, []byte(byteOrderMark)) {
		copy(padded, "   ")
	}
	if len(bytes.TrimSpace(padded)) == 0 {
		return parseDocument(append(bytes.Clone(text), "{}\n"...))
	}
	top, err := hujson.Parse(padded)
	if err != nil {
		return nil, fmt.Errorf("it is not valid JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if top.Value.Kind() != '{' {
		return nil, errors.New("it does not hold a JSON object")
	}
	return &document{text, top}, nil
}

// A child is a member of an object or an element of an array.
type child struct {
	key   string
	start int // that of the key, if there is one
	value *hujson.Value
}

func children(v *hujson.Value) (all []child) {
	switch container := v.Value.(type) {
	case *hujson.Object:
		for i := range container.Members {
			m := &container.Members[i]
			all = append(all, child{m.Name.Value.(hujson.Literal).String(), m.Name.StartOffset, &m.Value})
		}
	case *hujson.Array:
		for i := range container.Elements {
			all = append(all, child{"", container.Elements[i].StartOffset, &container.Elements[i]})
		}
	}
	return all
}

// member returns the value of a key; of several, the last, as JavaScript does.
func member(object *hujson.Value, key string) *hujson.Value {
	for _, c := range slices.Backward(children(object)) {
		if c.key == key {
			return c.value
		}
	}
	return nil
}

// indentAt returns the blanks that start the line of an offset.
func (d *document) indentAt(offset int) string {
	line := d.text[bytes.LastIndexByte(d.text[:offset], '\n')+1 : offset]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}

// add appends value to a container, under key if that is an object, in the file's style.
func (d *document) add(container *hujson.Value, key string, value any) ([]byte, error) {
	unit := "  "
	if first := children(&d.top); len(first) > 0 && d.indentAt(first[0].start) != "" {
		unit = d.indentAt(first[0].start)
	}
	outer := d.indentAt(container.StartOffset)
	added := bytes.NewBufferString("\n" + outer + unit)
	if key != "" {
		added.WriteString(`"` + key + `": `)
	}
	encoder := json.NewEncoder(added)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(outer+unit, unit)
	err := encoder.Encode(value)
	at, text := container.StartOffset+1, added.String()+outer
	if siblings := children(container); len(siblings) > 0 {
		at, text = siblings[len(siblings)-1].value.EndOffset, ","+strings.TrimSuffix(added.String(), "\n")
	}
	if bytes.Contains(d.text, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return slices.Concat(d.text[:at], []byte(text), d.text[at:]), err
}

// cut removes the last of a chain of values, each inside the one before, and the
// containers that this leaves empty.
func (d *document) cut(chain []*hujson.Value) []byte {
	for {
		container, gone := chain[len(chain)-2], chain[len(chain)-1]
		siblings := children(container)
		i := slices.IndexFunc(siblings, func(c child) bool { return c.value == gone })
		switch isGroup := len(chain) == 5; {
		case len(chain) > 2 && (len(siblings) == 1 || isGroup): // a group is nothing without its hooks
			chain = chain[:len(chain)-1]
		case len(siblings) == 1:
			return slices.Concat(d.text[:container.StartOffset+1], d.text[container.EndOffset-1:])
		case i == 0:
			return slices.Concat(d.text[:siblings[0].start], d.text[siblings[1].start:])
		default:
			return slices.Concat(d.text[:siblings[i-1].value.EndOffset], d.text[gone.EndOffset:])
		}
	}
}

// find returns the chain down to the first hook of an event that is wanted, or nil.
func (d *document) find(event string, wanted func(*Hook) bool) []*hujson.Value {
	hooks := member(&d.top, "hooks")
	if hooks == nil || member(hooks, event) == nil {
		return nil
	}
	groups := member(hooks, event)
	for _, group := range children(groups) {
		list := member(group.value, "hooks")
		if list == nil {
			continue
		}
		for _, entry := range children(list) {
			var h Hook
			plain := entry.value.Clone()
			if plain.Standardize(); json.Unmarshal(plain.Pack(), &h) == nil && wanted(&h) {
				return []*hujson.Value{&d.top, hooks, groups, group.value, list, entry.value}
			}
		}
	}
	return nil
}

func removeHooks(text []byte, unwanted func(*Hook) bool) ([]byte, error) {
	for _, event := range []string{ToolEvent, PromptEvent} {
		for {
			d, err := parseDocument(text)
			if err != nil {
				return nil, err
			}
			chain := d.find(event, unwanted)
			if chain == nil {
				break
			}
			text = d.cut(chain)
		}
	}
	return text, nil
}

// Uninstall returns settings without linkscan's hooks.
func Uninstall(settings []byte, current Hook) ([]byte, error) {
	return removeHooks(settings, func(h *Hook) bool { return h.isOurs(&current) })
}

// Install returns settings with hook in them, in place of any for another copy of linkscan.
func Install(settings []byte, hook Hook) ([]byte, error) {
	text, err := removeHooks(settings, func(h *Hook) bool { return h.isOurs(&hook) && !h.equal(&hook) })
	if err == nil {
		text, err = installFor(text, PromptEvent, hookGroup{Hooks: []Hook{hook}})
	}
	if err == nil {
		text, err = installFor(text, ToolEvent, hookGroup{ShellTools + "|" + EditTools, []Hook{hook}})
	}
	return text, err
}

func installFor(text []byte, event string, group hookGroup) ([]byte, error) {
	d, err := parseDocument(text)
	if err != nil || d.find(event, group.Hooks[0].equal) != nil {
		return text, err
	}
	hooks := member(&d.top, "hooks")
	if hooks == nil {
		return d.add(&d.top, "hooks", map[string][]hookGroup{event: {group}})
	}
	switch groups := member(hooks, event); {
	case hooks.Value.Kind() != '{':
		return nil, errors.New(`its "hooks" is not an object`)
	case groups == nil:
		return d.add(hooks, event, []hookGroup{group})
	case groups.Value.Kind() != '[':
		return nil, fmt.Errorf("its %q is not a list", event)
	default:
		return d.add(groups, "", group)
	}
}

// Sandboxed reports whether the settings that apply in a project turn the client's sandbox on.
func Sandboxed(config, project string) bool {
	for _, file := range []string{project + "/.claude/settings.local.json", project + "/.claude/settings.json", config + "/settings.json"} {
		if info, err := os.Stat(file); err != nil || !platform.IsFile(info) {
			continue
		}
		data, _ := os.ReadFile(filepath.Clean(file)) // what cannot be read sets nothing
		if enabled := gjson.GetBytes(data, "sandbox.enabled"); enabled.Exists() {
			return enabled.Bool()
		}
	}
	return false
}

// HooksDisabled reports whether settings turn all hooks off.
func HooksDisabled(settings []byte) bool { return gjson.GetBytes(settings, "disableAllHooks").Bool() }
