package turns

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/linkscan/linkscan/internal/claude"
	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/report"
)

// State is what the hook remembers of one project from event to event.
type State struct {
	LastRun  time.Time           `json:"last_run"`
	Sessions map[string]*Session `json:"sessions,omitempty"`
	Running  []*Running          `json:"running,omitempty"`
	// Ended holds the calls that no checkpoint has been stored with yet.
	Ended []Call `json:"ended,omitempty"`
	// Exposed holds the held files that git stopped ignoring during a turn. They stay out of the
	// hook's checkpoints until git tracks them.
	Exposed []string `json:"exposed,omitempty"`
	// Coverage is that of the last settings that could be read.
	Coverage *Coverage `json:"coverage,omitempty"`
}

// Coverage is what the settings say of a checkpoint.
type Coverage struct {
	Include     []string `json:"include,omitempty"`
	Exclude     []string `json:"exclude,omitempty"`
	MaxFileSize int64    `json:"max_file_size,omitempty"`
	LinkTargets bool     `json:"link_targets,omitempty"`
}

// Session is a conversation's place in a project.
type Session struct {
	Turn report.CheckpointID `json:"turn"`
	// Prompt identifies the prompt of that turn.
	Prompt string `json:"prompt"`
	// Agents gives each subagent the turn that started it, which it may outlast.
	Agents map[string]report.CheckpointID `json:"agents,omitempty"`
	Seen   time.Time                      `json:"seen"`
	// NothingHeld is the last turn that began with no file to hold.
	NothingHeld report.CheckpointID `json:"nothing_held,omitempty"`
}

// Running is a call whose end has not been seen.
type Running struct {
	Call
	ID      string    `json:"id,omitempty"`
	Session string    `json:"session"`
	Agent   string    `json:"agent,omitempty"`
	Task    string    `json:"task,omitempty"`
	Began   time.Time `json:"began"`
	// Transcript is the client's, and Offset its size when the call began.
	Transcript string `json:"transcript,omitempty"`
	Offset     int64  `json:"offset,omitempty"`

	// refused says that the call was denied permission. All that changed meanwhile was the user's.
	refused bool
}

// LongestSilence is how long a call or a turn goes without an event before it counts as over.
// An event that comes later takes it up again.
const LongestSilence = time.Hour

const stateName = "turns"

// ReadState returns a project's state. A damaged one reads as empty: its turns then end where
// their checkpoints do.
func ReadState(s *store.Store) (*State, error) {
	data, err := s.ReadState(stateName)
	state := new(State)
	if json.Unmarshal(data, state) != nil {
		state = new(State)
	}
	if state.Sessions == nil {
		state.Sessions = map[string]*Session{}
	}
	return state, err
}

// Write stores the state, less the conversations that have long been silent.
func (s *State) Write(to *store.Store) error {
	const forgottenAfter = 7 * 24 * time.Hour
	maps.DeleteFunc(s.Sessions, func(_ string, session *Session) bool { return time.Since(session.Seen) > forgottenAfter })
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return to.WriteStateUnflushed(stateName, data)
}

// StaysIgnored returns a test for the files that are exposed, or among some that are held.
func (s *State) StaysIgnored(held []string) func(path string) bool {
	// JSON has replaced each byte that is not UTF-8, as this does.
	asStored := func(path string) string { return string([]rune(path)) }
	isSecret := map[string]bool{}
	for _, path := range slices.Concat(held, s.Exposed) {
		isSecret[asStored(path)] = true
	}
	return func(path string) bool { return len(isSecret) > 0 && isSecret[asStored(path)] }
}

// Find returns a conversation's running call, or nil.
func (s *State) Find(session, id string) *Running {
	i := slices.IndexFunc(s.Running, func(r *Running) bool { return r.Session == session && r.ID == id && !r.Background })
	if i < 0 {
		return nil
	}
	return s.Running[i]
}

// IsOver reports whether a call has ended without an event, and if so sets its End. known is
// false if there is no transcript to tell by.
func (r *Running) IsOver() (over, known bool) {
	if !r.Background && r.Transcript != "" && r.ID != "" {
		ended, refused, err := claude.CallEnd(r.Transcript, r.Offset, r.ID)
		if !ended.IsZero() {
			r.refused = refused
			r.End = ended.Add(time.Millisecond).UnixNano() // the transcript rounds down
			return true, true
		}
		known = err == nil
	}
	if time.Since(r.Began) > LongestSilence {
		r.End = r.Began.Add(LongestSilence).UnixNano()
		return true, true
	}
	return false, known || r.Background
}

// End moves the calls that are chosen to Ended. They end at the next checkpoint.
func (s *State) End(chosen func(*Running) bool) {
	s.Running = slices.DeleteFunc(s.Running, func(r *Running) bool {
		if !chosen(r) {
			return false
		}
		if !r.refused {
			s.Ended = append(s.Ended, r.Call)
		}
		return true
	})
}

// Split ends a call at the next checkpoint, and has it go on from there.
func (s *State) Split(r *Running) {
	s.Ended = append(s.Ended, r.Call)
	r.From = 0
	r.Command = ""
}

// Active returns the calls that have been running since the last checkpoint.
func (s *State) Active() []Call {
	var active []Call
	for _, c := range s.Ended {
		if c.To == 0 {
			active = append(active, c)
		}
	}
	for _, r := range s.Running {
		if r.From != 0 {
			active = append(active, r.Call)
		}
	}
	return active
}

// Reached tells the state of the checkpoint that holds the tree as it is now. stored says
// that it is new, and has the ended calls with it.
func (s *State) Reached(id report.CheckpointID, stored bool) {
	if stored {
		s.Ended = nil
	}
	for i := range s.Ended {
		if s.Ended[i].To == 0 {
			s.Ended[i].To = id
		}
	}
	// A call that changed nothing is remembered only for its command or path.
	s.Ended = slices.DeleteFunc(s.Ended, func(c Call) bool { return c.From == c.To && c.Command == "" && len(c.Paths) == 0 })
	for _, r := range s.Running {
		if r.From == 0 {
			r.From = id
		}
	}
}

// Begin starts the session's next turn.
func (s *Session) Begin(turn report.CheckpointID, prompt string) {
	// Only a recent turn's subagents can still be running.
	const mostAgents = 200
	if len(s.Agents) > mostAgents {
		maps.DeleteFunc(s.Agents, func(_ string, of report.CheckpointID) bool { return of != s.Turn })
	}
	s.Turn = turn
	s.Prompt = prompt
	s.Seen = time.Now()
}

// Adopt gives a subagent that is new to the session its present turn.
func (s *Session) Adopt(agent string) {
	if agent == "" || s.Agents[agent] != 0 {
		return
	}
	if s.Agents == nil {
		s.Agents = map[string]report.CheckpointID{}
	}
	s.Agents[agent] = s.Turn
}
