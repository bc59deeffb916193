package main

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"
)

// keyMaker is the clock and the middleware of a client with no database. Its inserts pass through River's validation,
// defaults and hashing, and end in the middleware.
type keyMaker struct {
	river.MiddlewareDefaults
	client *river.Client[pgx.Tx]
	now    time.Time
	seen   *rivertype.JobInsertParams
}

type uniqueOptions struct {
	ByArgs        bool                 `json:"by_args"`
	ByPeriodMS    time.Duration        `json:"by_period_ms"`
	ByPeriodNanos time.Duration        `json:"by_period_nanos"`
	ByQueue       bool                 `json:"by_queue"`
	ByState       []rivertype.JobState `json:"by_state"`
	ExcludeKind   bool                 `json:"exclude_kind"`
}

func (o uniqueOptions) forRiver() river.UniqueOpts {
	return river.UniqueOpts{
		ByArgs:      o.ByArgs,
		ByPeriod:    o.ByPeriodMS*time.Millisecond + o.ByPeriodNanos,
		ByQueue:     o.ByQueue,
		ByState:     o.ByState,
		ExcludeKind: o.ExcludeKind,
	}
}

type keyRequest struct {
	anyJob
	Now         time.Time
	ScheduledAt time.Time `json:"scheduled_at"`
	Queue       string
	Options     uniqueOptions
}

func newKeyMaker() (maker *keyMaker, err error) {
	maker = &keyMaker{}
	config := &river.Config{Middleware: []rivertype.Middleware{maker}, Test: river.TestConfig{Time: maker}}
	maker.client, err = river.NewClient(riverpgxv5.New(nil), config)
	return maker, err
}

func (k *keyMaker) Now() time.Time { return k.now }

// NowOrNil gives nil, as the real clock does. River would take any other answer as the default scheduled_at.
func (k *keyMaker) NowOrNil() *time.Time { return nil }

func (k *keyMaker) InsertMany(
	_ context.Context, jobs []*rivertype.JobInsertParams, _ func(context.Context) ([]*rivertype.JobInsertResult, error),
) ([]*rivertype.JobInsertResult, error) {
	k.seen = jobs[0]
	return []*rivertype.JobInsertResult{{}}, nil
}

func (k *keyMaker) uniqueKey(request keyRequest) (any, error) {
	args, err := request.args()
	if err != nil {
		return nil, err
	}
	k.now = request.Now
	opts := &river.InsertOpts{Queue: request.Queue, ScheduledAt: request.ScheduledAt, UniqueOpts: request.Options.forRiver()}
	if _, err := k.client.InsertTx(context.Background(), nil, args, opts); err != nil {
		return nil, err
	}
	answer := map[string]any{"sha256": hexOrNil(k.seen.UniqueKey), "state_mask": nil}
	if k.seen.UniqueStates != 0 {
		answer["state_mask"] = k.seen.UniqueStates
	}
	return answer, nil
}

func hexOrNil(key []byte) any {
	if key == nil {
		return nil
	}
	return hex.EncodeToString(key)
}
