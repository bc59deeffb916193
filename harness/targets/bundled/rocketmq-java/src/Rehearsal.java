package lockstride;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.Pipe;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;

/**
 * Runs the adapter once at build time, against canned answers, so that the JVM can list the classes to archive.
 * It judges nothing: the consumer gets one message, fails it, hands it over and stops.
 */
public final class Rehearsal {
    private static final ExecutorService THREADS = Executors.newCachedThreadPool();
    private static final CompletableFuture<Void> HANDED_OVER = new CompletableFuture<>();

    private Rehearsal() {}

    public static void main(String[] arguments) {
        try (ServerSocket server = new ServerSocket(0, 8, InetAddress.getByName("127.0.0.1"))) {
            THREADS.submit(() -> accept(server));
            THREADS.submit(() -> drive("127.0.0.1:" + server.getLocalPort())).get(2, TimeUnit.MINUTES);
        } catch (Exception cause) {
            // A library that is too broken to rehearse is for the suites to judge. It only starts more slowly.
            cause.printStackTrace();
        }
        Runtime.getRuntime().halt(0);
    }

    private static Void drive(String address) throws Exception {
        System.setProperty("rocketmq.namesrv.domain", address);
        Pipe in = Pipe.open();
        Pipe out = Pipe.open();
        Harness harness = new Harness(Channels.newOutputStream(out.sink()));
        Callable<Void> adapter = () -> {
            harness.serve(Channels.newInputStream(in.source()), new Adapter(harness));
            return null;
        };
        THREADS.submit(adapter);
        PrintStream commands = new PrintStream(Channels.newOutputStream(in.sink()), true, StandardCharsets.UTF_8);
        commands.println("{id:hello,method:hello}");
        commands.println("{id:start,method:start,params:{name_server:'" + address + "',group:g,instance:i,topic:T,expression:'A||B',"
            + "listener:orderly,from:first,budget:1,suspend_ms:10,timers_ms:{rebalance:200}}}");
        HANDED_OVER.thenRunAsync(() -> commands.println("{id:stop,method:stop}"), CompletableFuture.delayedExecutor(1, TimeUnit.SECONDS));

        BufferedReader lines = new BufferedReader(new InputStreamReader(Channels.newInputStream(out.source()), StandardCharsets.UTF_8));
        while (true) {
            JsonObject message = JsonParser.parseString(lines.readLine()).getAsJsonObject();
            if (message.has("params") && message.has("id")) {
                commands.println("{id:" + message.get("id") + ",result:{outcome:suspend}}");
            } else if (message.has("error") || message.has("result") && message.get("id").getAsString().equals("stop")) {
                return null;
            }
        }
    }

    private static Void accept(ServerSocket server) throws IOException {
        while (true) {
            Socket connection = server.accept();
            THREADS.submit(() -> serve(connection));
        }
    }

    private static Void serve(Socket connection) throws Exception {
        InetSocketAddress address = (InetSocketAddress) connection.getLocalSocketAddress();
        DataInputStream input = new DataInputStream(connection.getInputStream());
        while (true) {
            RemotingCommand request = RemotingCommand.decode(ByteBuffer.wrap(input.readNBytes(input.readInt())));
            RemotingCommand response = RemotingCommand.createResponseCommand(0, null);
            response.setOpaque(request.getOpaque());
            if (fill(response, request, address) && !request.isOnewayRPC()) {
                connection.getOutputStream().write(response.encode().array());
            }
        }
    }

    /** Returns false for a pull that stays unanswered. */
    private static boolean fill(RemotingCommand response, RemotingCommand request, InetSocketAddress address) throws Exception {
        for (String field : List.of("offset", "minOffset", "suggestWhichBrokerId", "queueId", "queueOffset", "msgId")) {
            response.addExtField(field, "0");
        }
        response.addExtField("nextBeginOffset", "1");
        response.addExtField("maxOffset", "1");
        switch (request.getCode()) {
            case 105 -> setJson(response, "{'brokerDatas':[{'brokerAddrs':{'0':'127.0.0.1:" + address.getPort() + "'},"
                + "'brokerName':'a','cluster':'c'}],'filterServerTable':{},"
                + "'queueDatas':[{'brokerName':'a','perm':6,'readQueueNums':1,'writeQueueNums':1}]}");
            case 38 -> setJson(response, "{'consumerIdList':['127.0.0.1@i']}");
            case 41 -> setJson(response, "{'lockOKMQSet':[{'brokerName':'a','queueId':0,'topic':'T'}]}");
            case 10, 310 -> HANDED_OVER.complete(null);
            case 11 -> {
                response.setBody(storedMessage(address));
                return request.getExtFields().get("queueOffset").equals("0");
            }
            default -> { }
        }
        return true;
    }

    private static void setJson(RemotingCommand response, String singleQuoted) {
        response.setBody(singleQuoted.replace('\'', '"').getBytes(StandardCharsets.UTF_8));
    }

    private static byte[] storedMessage(InetSocketAddress host) throws Exception {
        MessageExt message = new MessageExt(0, 0, host, 0, host, "0");
        message.setTopic("T");
        message.setTags("A");
        message.setBody(new byte[1]);
        return MessageDecoder.encode(message, false);
    }
}
