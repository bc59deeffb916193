package lockstride;

import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import org.apache.rocketmq.common.message.MessageClientIDSetter;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;

/** A name server and broker on loopback with just enough answers for a {@link Rehearsal}. It has one queue. */
final class CannedServer implements AutoCloseable {
    /** Completes when the consumer gives a message back. */
    final CompletableFuture<Void> handedOver = new CompletableFuture<>();

    private final ServerSocket listener = new ServerSocket(0, 8, InetAddress.getByName("127.0.0.1"));
    private final List<Socket> connections = new CopyOnWriteArrayList<>();
    private final int messages;

    CannedServer(ExecutorService threads, int messages) throws IOException {
        this.messages = messages;
        threads.submit(() -> {
            while (true) {
                Socket connection = listener.accept();
                connections.add(connection);
                threads.submit(() -> serve(connection));
            }
        });
    }

    String address() {
        return "127.0.0.1:" + listener.getLocalPort();
    }

    void dropConnections() throws IOException {
        for (Socket connection : connections) {
            connection.close();
        }
    }

    @Override
    public void close() throws IOException {
        listener.close();
        dropConnections();
    }

    private Void serve(Socket connection) throws Exception {
        DataInputStream input = new DataInputStream(connection.getInputStream());
        while (true) {
            RemotingCommand request = RemotingCommand.decode(ByteBuffer.wrap(input.readNBytes(input.readInt())));
            RemotingCommand response = RemotingCommand.createResponseCommand(0, null);
            response.setOpaque(request.getOpaque());
            if (fill(response, request) && !request.isOnewayRPC()) {
                connection.getOutputStream().write(response.encode().array());
            }
        }
    }

    /** Returns false for a pull that stays unanswered. */
    private boolean fill(RemotingCommand response, RemotingCommand request) throws Exception {
        for (String field : List.of("offset", "minOffset", "suggestWhichBrokerId", "queueId", "queueOffset", "msgId")) {
            response.addExtField(field, "0");
        }
        switch (request.getCode()) {
            case 105 -> setJson(response, "{'brokerDatas':[{'brokerAddrs':{'0':'" + address() + "'},"
                + "'brokerName':'a','cluster':'c'}],'filterServerTable':{},"
                + "'queueDatas':[{'brokerName':'a','perm':6,'readQueueNums':1,'writeQueueNums':1}]}");
            case 38 -> setJson(response, "{'consumerIdList':['127.0.0.1@i']}");
            case 41 -> setJson(response, "{'lockOKMQSet':[{'brokerName':'a','queueId':0,'topic':'T'}]}");
            case 10, 36, 310 -> handedOver.complete(null);
            case 11 -> {
                Map<String, String> pull = request.getExtFields();
                int offset = Integer.parseInt(pull.get("queueOffset"));
                response.addExtField("nextBeginOffset", String.valueOf(offset + 1));
                response.addExtField("maxOffset", String.valueOf(messages));
                response.setBody(storedMessage(offset));
                return pull.get("topic").equals("T") && offset < messages;
            }
            default -> { }
        }
        return true;
    }

    private static void setJson(RemotingCommand response, String singleQuoted) {
        response.setBody(singleQuoted.replace('\'', '"').getBytes(StandardCharsets.UTF_8));
    }

    private byte[] storedMessage(int offset) throws Exception {
        InetSocketAddress host = (InetSocketAddress) listener.getLocalSocketAddress();
        MessageExt message = new MessageExt(0, 0, host, 0, host, "0");
        message.setTopic("T");
        message.setTags("A");
        message.setQueueOffset(offset);
        message.setBody(new byte[1]);
        MessageClientIDSetter.setUniqID(message);
        return MessageDecoder.encode(message, false);
    }
}
