using System.Text.Json.Nodes;
using EventHorizon.RocketMQ.Remoting.Consumer;
using EventHorizon.RocketMQ.Remoting.Consumer.Push;

namespace Lockstride;

/// <summary>Passes each call to the harness, and ends it as told.</summary>
internal sealed class Listener(Harness harness, Listener.Group group) : IRemotingPushMessageHandler
{
    public sealed record Group(string Name);

    public async ValueTask<ConsumeResult> HandleAsync(
        IReadOnlyList<RemotingMessageView> messages,
        RemotingPushConsumeContext context,
        CancellationToken cancellationToken)
    {
        var call = harness.Request("consume", new() { ["messages"] = new JsonArray([.. messages.Select(Describe)]) });
        await using var watch = cancellationToken.Register(
            () => harness.Notify("interrupted", new() { ["id"] = messages[0].MessageId }));
        var reply = await call;

        if ((int?)reply["counter"] is { } counter)
        {
            messages.ToList().ForEach(message => Newer.Counter!.SetValue(message, counter));
        }
        if ((int?)reply["suspend_ms"] is { } suspend)
        {
            Newer.ContextSuspend!.SetValue(context, TimeSpan.FromMilliseconds(suspend));
        }
        context.DelayLevelWhenNextConsume = (int?)reply["delay_level"] ?? context.DelayLevelWhenNextConsume;
        context.AckIndex = (int?)reply["ack_index"] ?? context.AckIndex;
        return (string?)reply["outcome"] switch
        {
            "success" => ConsumeResult.Success,
            "suspend" or "reconsume-later" => ConsumeResult.Retry,
            _ => throw new InvalidOperationException("the scenario fails this call"),
        };
    }

    private JsonNode Describe(RemotingMessageView message)
    {
        var properties = message.Properties.OrderBy(property => property.Key, StringComparer.Ordinal);
        return new JsonObject
        {
            ["topic"] = message.Topic,
            // The library does not say where it pulled a message from. Only those of the retry topic have this property.
            ["queue_topic"] = message.Properties.ContainsKey("RETRY_TOPIC") ? $"%RETRY%{group.Name}" : message.Topic,
            ["broker"] = message.BrokerName,
            ["queue_id"] = message.QueueId,
            ["offset"] = message.QueueOffset,
            ["id"] = message.MessageId,
            ["counter"] = (int?)Newer.Counter?.GetValue(message) ?? message.DeliveryAttempt - 1,
            ["delivery_attempt"] = message.DeliveryAttempt,
            ["body"] = Convert.ToBase64String(message.Body),
            ["flag"] = 0,
            ["tags"] = message.Tag ?? "",
            ["keys"] = string.Join(' ', message.Keys),
            ["properties"] = new JsonObject(properties.Select(pair => KeyValuePair.Create(pair.Key, (JsonNode?)pair.Value))),
        };
    }
}
