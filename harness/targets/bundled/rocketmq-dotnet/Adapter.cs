using System.Diagnostics;
using System.Net;
using System.Reflection;
using System.Text;
using System.Text.Json.Nodes;
using EventHorizon.RocketMQ.Remoting;
using EventHorizon.RocketMQ.Remoting.Consumer;
using EventHorizon.RocketMQ.Remoting.Consumer.Push;
using EventHorizon.RocketMQ.Remoting.Producer;
using Microsoft.Extensions.DependencyInjection;

namespace Lockstride;

/// <summary>Lets Lockstride drive EventHorizon.RocketMQ.Remoting. It only calls the library.</summary>
internal sealed class Adapter(Harness harness)
{
    private IRemotingPushConsumer? consumer;

    private static void Main()
    {
        var output = new StreamWriter(Console.OpenStandardOutput()) { AutoFlush = true };
        var harness = new Harness(TextWriter.Synchronized(output));
        Console.SetOut(Console.Error);
        ReportRejections(harness);
        harness.Serve(new StreamReader(Console.OpenStandardInput()), new Adapter(harness).Handle);
    }

    private static void ReportRejections(Harness harness) => ActivitySource.AddActivityListener(new ActivityListener
    {
        ShouldListenTo = source => source.Name == RemotingRocketMQInstrumentation.ActivitySourceName,
        // Other activities are not sampled: the library would add their trace context to messages.
        Sample = (ref ActivityCreationOptions<ActivityContext> activity) =>
            activity.Name.StartsWith("reject ", StringComparison.Ordinal)
                ? ActivitySamplingResult.AllData
                : ActivitySamplingResult.None,
        ActivityStopped = activity => harness.Notify("telemetry", new()
        {
            ["operation"] = activity.GetTagItem("messaging.operation.name")?.ToString(),
            ["id"] = activity.GetTagItem("messaging.message.id")?.ToString() ?? "",
        }),
    });

    private async Task<JsonNode?> Handle(string method, JsonNode? parameters)
    {
        switch (method)
        {
            case "hello":
                return Hello();
            case "produce":
                return await Produce(parameters!);
            case "start" when consumer is null:
                consumer = NewConsumer(parameters!);
                await consumer.StartAsync();
                return null;
            case "stop" when consumer is not null:
                await consumer.StopAsync();
                return null;
            default:
                throw new InvalidOperationException($"{method} is unknown, or out of turn");
        }
    }

    private static JsonObject Hello()
    {
        var lacks = new JsonObject();
        void Lack(bool lacking, string why, params string[] features) =>
            features.Where(_ => lacking).ToList().ForEach(feature => lacks[feature] = why);

        Lack(true, "options are given as one configuration value", "setter", "builder");
        Lack(true, "a handler returns only Success or Retry", "null", "commit-rollback");
        Lack(true, "both kinds of handler fail with Retry", "orderly-reconsume-later", "concurrent-suspend");
        Lack(true, ".NET has no fatal error that a handler can throw", "panic", "concurrent-panic");
        Lack(true, "the client has no auto-commit setting", "context-auto-commit", "consumer-auto-commit");
        Lack(true, "StopAsync has no option to wait for running calls", "await-termination");
        Lack(true, "a delivered message does not show its flag", "flag");
        Lack(true, "the client forbids the broker to answer 0 for a missing offset", "zero-if-not-found");
        Lack(true, "the client has no setting for this time",
            "client-lease-timer", "renewal-timer", "forced-unlock-timer", "rebalance-timer", "commit-timer");
        Lack(Newer.OrderlyBudget is null, "this version has no OrderlyMaxReconsumeTimes", "orderly-budget");
        Lack(Newer.ContextSuspend is null, "this version has no SuspendCurrentQueueDuration", "context-suspend");
        Lack(!Newer.CanSetCounter, "a handler cannot set ReconsumeTimes", "set-counter");

        var version = typeof(Message).Assembly.GetCustomAttribute<AssemblyInformationalVersionAttribute>();
        return new() { ["protocol"] = 1, ["version"] = version?.InformationalVersion.Split('+')[0] ?? "unknown", ["lacks"] = lacks };
    }

    private static RemotingRocketMQBuilder AddClient(IServiceCollection services, JsonNode parameters)
    {
        var nameServer = (string)parameters["name_server"]!;
        if (!IPEndPoint.TryParse(nameServer, out var address) || !IPAddress.IsLoopback(address.Address))
        {
            throw new ArgumentException($"the name server {nameServer} is not a loopback IP:PORT");
        }
        return services.AddLogging().AddRocketMQRemoting(options =>
        {
            options.NamesrvAddr = nameServer;
            options.InstanceName = (string)parameters["instance"]!;
            var timers = parameters["timers_ms"];
            options.PollNameServerInterval = Milliseconds(timers?["route-poll"]) ?? options.PollNameServerInterval;
            options.HeartbeatBrokerInterval = Milliseconds(timers?["heartbeat"]) ?? options.HeartbeatBrokerInterval;
        });
    }

    private IRemotingPushConsumer NewConsumer(JsonNode start)
    {
        var services = new ServiceCollection();
        services.AddSingleton(harness).AddSingleton(new Listener.Group((string)start["group"]!));
        AddClient(services, start).AddRemotingPushConsumer<Listener>(ServiceLifetime.Singleton, options => Configure(options, start));
        return services.BuildServiceProvider().GetRequiredService<IRemotingPushConsumer>();
    }

    private static void Configure(RemotingPushConsumerOptions options, JsonNode start)
    {
        options.GroupName = (string)start["group"]!;
        options.Subscribe((string)start["topic"]!, new FilterExpression((string)start["expression"]!));
        options.ConsumeOrderly = (string?)start["listener"] == "orderly";
        options.ConsumeMessageBatchSize = (int?)start["batch"] ?? options.ConsumeMessageBatchSize;
        // The default is the number of CPUs, of which the sandbox shows one. This is the Java client's.
        options.MaxConcurrency = 20;
        if ((string?)start["from"] is { } from)
        {
            options.InitialPosition = from == "first" ? ConsumeFromPosition.Beginning : ConsumeFromPosition.End;
        }

        // This limit counts the first delivery too. Without an orderly budget, both kinds of handler have it.
        var budget = (int?)start["budget"];
        if (budget >= 0)
        {
            options.MaxDeliveryAttempts = (int)Math.Min(budget.Value + 1L, int.MaxValue);
        }
        if (((int?)start["orderly_budget"] ?? (options.ConsumeOrderly ? budget : null)) is { } orderlyBudget)
        {
            Newer.OrderlyBudget?.SetValue(options, orderlyBudget);
        }

        if (Milliseconds(start["suspend_ms"]) is not { } suspend)
        {
            return;
        }
        if (Newer.OrderlySuspend is null)
        {
            options.RetryDelay = suspend;
        }
        Newer.OrderlySuspend?.SetValue(options, suspend);
    }

    private static async Task<JsonObject> Produce(JsonNode order)
    {
        var services = new ServiceCollection();
        AddClient(services, order).AddRemotingProducer(options => options.GroupName = (string)order["group"]!);
        await using var provider = services.BuildServiceProvider();
        var producer = provider.GetRequiredService<IRemotingProducer>();
        await producer.StartAsync();
        var ids = new JsonArray();
        for (var number = 0; number < (int)order["count"]!; number++)
        {
            var sent = await producer.SendAsync(new Message((string)order["topic"]!, Encoding.UTF8.GetBytes($"m{number}")));
            ids.Add((JsonNode)sent.MessageId);
        }
        await producer.StopAsync();
        return new() { ["ids"] = ids };
    }

    private static TimeSpan? Milliseconds(JsonNode? value) => value is null ? null : TimeSpan.FromMilliseconds((long)value);
}
