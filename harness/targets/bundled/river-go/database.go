package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"
)

var ctx = context.Background()

type database struct {
	pool         *pgxpool.Pool
	client       *river.Client[pgx.Tx]
	started      *river.Client[pgx.Tx]
	transactions map[string]pgx.Tx
}

// newDatabase connects to nothing until a call needs it.
func newDatabase() (*database, error) {
	url := os.Getenv("RIVER_CONFORMANCE_DATABASE_URL")
	if url == "" {
		return nil, errors.New("RIVER_CONFORMANCE_DATABASE_URL is not set")
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.ConnConfig.RuntimeParams["application_name"] = os.Getenv("RIVER_CONFORMANCE_APPLICATION_NAME")
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{})
	return &database{pool: pool, client: client, transactions: map[string]pgx.Tx{}}, err
}

type jobRequest struct {
	anyJob
	Message string
	Opts    struct {
		MaxAttempts int `json:"max_attempts"`
		Metadata    json.RawMessage
		Pending     bool
		Priority    int
		Queue       string
		ScheduledAt time.Time `json:"scheduled_at"`
		Tags        []string
		Unique      uniqueOptions
	}
}

type batch struct {
	Handle string
	Jobs   []jobRequest
}

type inTransaction struct {
	Handle string
	Job    jobRequest
}

func (r jobRequest) forRiver() (job river.InsertManyParams, err error) {
	job.InsertOpts = &river.InsertOpts{
		MaxAttempts: r.Opts.MaxAttempts,
		Metadata:    r.Opts.Metadata,
		Pending:     r.Opts.Pending,
		Priority:    r.Opts.Priority,
		Queue:       r.Opts.Queue,
		ScheduledAt: r.Opts.ScheduledAt,
		Tags:        r.Opts.Tags,
		UniqueOpts:  r.Opts.Unique.forRiver(),
	}
	if r.ArgsJSON == nil {
		job.Args = echoArgs{Message: r.Message}
	} else {
		job.Args, err = r.args()
	}
	return job, err
}

func (b batch) forRiver() (jobs []river.InsertManyParams, err error) {
	for _, request := range b.Jobs {
		job, err := request.forRiver()
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

func (d *database) insert(request jobRequest) (any, error) {
	job, err := request.forRiver()
	if err != nil {
		return nil, err
	}
	return oneResult(d.client.Insert(ctx, job.Args, job.InsertOpts))
}

func (d *database) insertMany(request batch) (any, error) {
	jobs, err := request.forRiver()
	if err != nil {
		return nil, err
	}
	return manyResults(d.client.InsertMany(ctx, jobs))
}

func (d *database) begin(request inTransaction) (any, error) {
	if d.transactions[request.Handle] != nil {
		return nil, errors.New("the handle is in use")
	}
	tx, err := d.pool.Begin(ctx)
	if err == nil {
		d.transactions[request.Handle] = tx
	}
	return struct{}{}, err
}

func (d *database) transaction(handle string) (pgx.Tx, error) {
	if tx := d.transactions[handle]; tx != nil {
		return tx, nil
	}
	return nil, &failure{notFound, "unknown handle"}
}

func (d *database) txInsert(request inTransaction) (any, error) {
	tx, missing := d.transaction(request.Handle)
	job, err := request.Job.forRiver()
	if err = errors.Join(missing, err); err != nil {
		return nil, err
	}
	return oneResult(d.client.InsertTx(ctx, tx, job.Args, job.InsertOpts))
}

func (d *database) txInsertMany(request batch) (any, error) {
	tx, missing := d.transaction(request.Handle)
	jobs, err := request.forRiver()
	if err = errors.Join(missing, err); err != nil {
		return nil, err
	}
	return manyResults(d.client.InsertManyTx(ctx, tx, jobs))
}

func (d *database) commit(request inTransaction) (any, error) {
	return d.end(request.Handle, pgx.Tx.Commit)
}

func (d *database) rollback(request inTransaction) (any, error) {
	return d.end(request.Handle, pgx.Tx.Rollback)
}

func (d *database) end(handle string, how func(pgx.Tx, context.Context) error) (any, error) {
	tx, err := d.transaction(handle)
	if err != nil {
		return nil, err
	}
	delete(d.transactions, handle)
	return struct{}{}, how(tx, ctx)
}

func (d *database) retry(request struct{ ID int64 }) (any, error) {
	_, err := d.client.JobRetry(ctx, request.ID)
	return struct{}{}, err
}

// start runs River's maintenance, and so its scheduler. That takes a worker, which gets a queue that no job is in.
func (d *database) start(request struct {
	ClientID string `json:"client_id"`
}) (any, error) {
	if d.started != nil {
		return nil, errors.New("a client is running")
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[echoArgs]) error { return nil }))
	queues := map[string]river.QueueConfig{"unused": {MaxWorkers: 1}}
	client, err := river.NewClient(riverpgxv5.New(d.pool), &river.Config{ID: request.ClientID, Queues: queues, Workers: workers})
	if err != nil {
		return nil, err
	}
	if err = client.Start(ctx); err == nil {
		d.started = client
	}
	return struct{}{}, err
}

func (d *database) stop(struct{}) (any, error) {
	client := d.started
	if client == nil {
		return nil, errors.New("no client is running")
	}
	d.started = nil
	return struct{}{}, client.Stop(ctx)
}

func oneResult(result *rivertype.JobInsertResult, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	job := jobObject(result.Job)
	job["unique_skipped_as_duplicate"] = result.UniqueSkippedAsDuplicate
	return job, nil
}

func manyResults(results []*rivertype.JobInsertResult, err error) (any, error) {
	list := []any{}
	for _, result := range results {
		list = append(list, map[string]any{"job": jobObject(result.Job), "unique_skipped_as_duplicate": result.UniqueSkippedAsDuplicate})
	}
	return map[string]any{"results": list}, err
}

func jobObject(row *rivertype.JobRow) map[string]any {
	return map[string]any{
		"id":            row.ID,
		"args_json":     string(row.EncodedArgs),
		"attempt":       row.Attempt,
		"created_at":    row.CreatedAt,
		"finalized_at":  row.FinalizedAt,
		"kind":          row.Kind,
		"max_attempts":  row.MaxAttempts,
		"metadata":      json.RawMessage(row.Metadata),
		"priority":      row.Priority,
		"queue":         row.Queue,
		"scheduled_at":  row.ScheduledAt,
		"state":         row.State,
		"tags":          append([]string{}, row.Tags...),
		"unique_key":    hexOrNil(row.UniqueKey),
		"unique_states": row.UniqueStates,
	}
}
