using System.Reflection;
using EventHorizon.RocketMQ.Remoting.Consumer;
using EventHorizon.RocketMQ.Remoting.Consumer.Push;

namespace Lockstride;

/// <summary>Members that older releases lack. They are found by name, so that the adapter builds against any.</summary>
internal static class Newer
{
    public static readonly PropertyInfo? OrderlyBudget =
        typeof(RemotingPushConsumerOptions).GetProperty("OrderlyMaxReconsumeTimes");

    public static readonly PropertyInfo? OrderlySuspend =
        typeof(RemotingPushConsumerOptions).GetProperty("OrderlySuspendDuration");

    public static readonly PropertyInfo? ContextSuspend =
        typeof(RemotingPushConsumeContext).GetProperty("SuspendCurrentQueueDuration");

    public static readonly PropertyInfo? Counter = typeof(RemotingMessageView).GetProperty("ReconsumeTimes");

    public static bool CanSetCounter => Counter?.GetSetMethod() is not null;
}
