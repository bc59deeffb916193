using System.Collections.Concurrent;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Threading.Channels;

namespace Lockstride;

/// <summary>The connection to Lockstride: JSON-RPC 2.0, one object on each line.</summary>
internal sealed class Harness(TextWriter output)
{
    private readonly ConcurrentDictionary<long, TaskCompletionSource<JsonNode>> waiting = new();
    private long lastId;

    /// <summary>Reads until the input ends. Commands run in order beside it, since a stop may wait for a reply.</summary>
    public void Serve(TextReader input, Func<string, JsonNode?, Task<JsonNode?>> handle)
    {
        var commands = Channel.CreateUnbounded<JsonNode>();
        _ = Task.Run(async () =>
        {
            await foreach (var command in commands.Reader.ReadAllAsync())
            {
                var answer = new JsonObject { ["id"] = command["id"]?.DeepClone() };
                try
                {
                    answer["result"] = await handle((string)command["method"]!, command["params"]);
                }
                catch (Exception error)
                {
                    Console.Error.WriteLine(error);
                    answer["error"] = new JsonObject { ["code"] = -32000, ["message"] = error.Message };
                }
                Write(answer);
            }
        });
        while (input.ReadLine() is { } line)
        {
            var message = JsonNode.Parse(line) ?? throw new JsonException("a line holds no object");
            if (message["method"] is not null)
            {
                commands.Writer.TryWrite(message);
            }
            else if (waiting.TryRemove((long)message["id"]!, out var request))
            {
                request.SetResult(message["result"]!);
            }
        }
    }

    public Task<JsonNode> Request(string method, JsonObject parameters)
    {
        var id = Interlocked.Increment(ref lastId);
        var request = waiting[id] = new(TaskCreationOptions.RunContinuationsAsynchronously);
        Write(new JsonObject { ["id"] = id, ["method"] = method, ["params"] = parameters });
        return request.Task;
    }

    public void Notify(string method, JsonObject parameters) =>
        Write(new JsonObject { ["method"] = method, ["params"] = parameters });

    private void Write(JsonObject message)
    {
        message["jsonrpc"] = "2.0";
        output.WriteLine(message.ToJsonString());
    }
}
