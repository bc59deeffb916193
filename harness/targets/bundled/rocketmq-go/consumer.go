package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
)

type start struct {
	client
	Expression       string
	Listener         string
	Way              string
	From             string
	Budget           *int32
	OrderlyBudget    *int32         `json:"orderly_budget"`
	Suspend          *int           `json:"suspend_ms"`
	Batch            *int           `json:"batch"`
	AutoCommit       *bool          `json:"auto_commit"`
	AwaitTermination *int           `json:"await_termination_ms"`
	Timers           map[string]int `json:"timers_ms"`
}

type reply struct {
	Outcome    string
	Counter    *int32
	Suspend    *int   `json:"suspend_ms"`
	AutoCommit *bool  `json:"auto_commit"`
	DelayLevel *int   `json:"delay_level"`
	AckIndex   *int32 `json:"ack_index"`
}

var results = map[string]consumer.ConsumeResult{
	"success":         consumer.ConsumeSuccess,
	"suspend":         consumer.SuspendCurrentQueueAMoment,
	"reconsume-later": consumer.ConsumeRetryLater,
	"commit":          consumer.Commit,
	"rollback":        consumer.Rollback,
}

var errScripted = errors.New("the scenario fails this call")

func (a *adapter) start(params json.RawMessage) error {
	var s start
	if err := json.Unmarshal(params, &s); err != nil {
		return err
	}
	options, err := s.options()
	if err != nil {
		return err
	}
	library, err := rocketmq.NewPushConsumer(options...)
	if err != nil {
		return err
	}
	selector := consumer.MessageSelector{Type: consumer.TAG, Expression: s.Expression}
	if err := library.Subscribe(s.Topic, selector, a.consume); err != nil {
		return err
	}
	a.consumer = library
	return library.Start()
}

func (s start) options() ([]consumer.Option, error) {
	if s.Way != "" && s.Way != "builder" {
		return nil, fmt.Errorf("options cannot be set by %s", s.Way)
	}
	if s.OrderlyBudget != nil || s.AwaitTermination != nil {
		return nil, errors.New("the library has neither an orderly budget nor a wait at shutdown")
	}
	resolver, err := s.resolver()
	if err != nil {
		return nil, err
	}
	options := []consumer.Option{
		consumer.WithNsResolver(resolver),
		consumer.WithGroupName(s.Group),
		consumer.WithInstance(s.Instance),
		consumer.WithConsumerOrder(s.Listener == "orderly"),
	}
	switch s.From {
	case "first":
		options = append(options, consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
	case "last":
		options = append(options, consumer.WithConsumeFromWhere(consumer.ConsumeFromLastOffset))
	}
	if s.Budget != nil {
		options = append(options, consumer.WithMaxReconsumeTimes(*s.Budget))
	}
	if s.Suspend != nil {
		options = append(options, consumer.WithSuspendCurrentQueueTimeMillis(time.Duration(*s.Suspend)*time.Millisecond))
	}
	if s.Batch != nil {
		options = append(options, consumer.WithConsumeMessageBatchMaxSize(*s.Batch))
	}
	if s.AutoCommit != nil {
		options = append(options, consumer.WithAutoCommit(*s.AutoCommit))
	}
	for timer, period := range s.Timers {
		if timer != "renewal" {
			return nil, errors.New("the library can change only its renewal timer")
		}
		options = append(options, consumer.WithRebalanceLockInterval(time.Duration(period)*time.Millisecond))
	}
	return options, nil
}

func (a *adapter) consume(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
	call, _ := primitive.GetConsumerCtx(ctx)
	deliveries := make([]object, len(messages))
	for i, message := range messages {
		deliveries[i] = describe(message, call.MQ)
	}
	var r reply
	a.harness.request("consume", object{"messages": deliveries}, &r)

	for _, message := range messages {
		set(&message.ReconsumeTimes, r.Counter)
	}
	failure := consumer.ConsumeRetryLater
	if orderly, found := primitive.GetOrderlyCtx(ctx); found {
		failure = consumer.SuspendCurrentQueueAMoment
		set(&orderly.SuspendCurrentQueueTimeMillis, r.Suspend)
		set(&orderly.AutoCommit, r.AutoCommit)
	}
	if concurrent, found := primitive.GetConcurrentlyCtx(ctx); found {
		set(&concurrent.DelayLevelWhenNextConsume, r.DelayLevel)
		set(&concurrent.AckIndex, r.AckIndex)
	}
	switch r.Outcome {
	case "error":
		return failure, errScripted
	case "panic":
		panic(errScripted)
	}
	result, found := results[r.Outcome]
	if !found {
		log.Fatalf("this listener cannot end with %s", r.Outcome)
	}
	return result, nil
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

func describe(message *primitive.MessageExt, queue *primitive.MessageQueue) object {
	return object{
		"topic":       message.Topic,
		"queue_topic": queue.Topic,
		"broker":      queue.BrokerName,
		"queue_id":    queue.QueueId,
		"offset":      message.QueueOffset,
		"id":          message.MsgId,
		"counter":     message.ReconsumeTimes,
		"body":        base64.StdEncoding.EncodeToString(message.Body),
		"flag":        message.Flag,
		"tags":        message.GetTags(),
		"keys":        message.GetKeys(),
		"properties":  message.GetProperties(),
	}
}
