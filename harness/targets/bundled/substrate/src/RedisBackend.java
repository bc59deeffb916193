package lockstride;

import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.pubsub.RedisPubSubAdapter;
import java.util.function.Consumer;
import org.jwcarman.substrate.redis.atom.RedisAtomSpi;
import org.jwcarman.substrate.redis.journal.RedisJournalSpi;
import org.jwcarman.substrate.redis.mailbox.RedisMailboxSpi;
import org.jwcarman.substrate.redis.notifier.RedisNotifierSpi;

final class RedisBackend implements Backend {
    private static final byte[] CHANNEL = Taps.bytes("substrate:notifications");

    private final RedisClient client = RedisClient.create();

    private static RedisURI server(String url) {
        return RedisURI.create(Harness.loopback(url));
    }

    @Override
    public Parts connect(String node, String url) {
        var listening = client.connectPubSub(ByteArrayCodec.INSTANCE, server(url));
        var transport = new RedisNotifierSpi(listening, client.connect(ByteArrayCodec.INSTANCE, server(url)).sync(), CHANNEL);
        transport.start();
        var store = client.connect(server(url)).sync();
        var journals = new RedisJournalSpi(store, JOURNALS, MOST_ENTRIES, FOR_EVER);
        return new Parts(transport, new RedisAtomSpi(store, ATOMS), journals, new RedisMailboxSpi(store, MAILBOXES), false);
    }

    @Override
    public void publish(String url, byte[] bytes) {
        try (var connection = client.connect(ByteArrayCodec.INSTANCE, server(url))) {
            connection.sync().publish(CHANNEL, bytes);
        }
    }

    @Override
    public void overhear(String url, Consumer<byte[]> listener) {
        var connection = client.connectPubSub(ByteArrayCodec.INSTANCE, server(url));
        connection.addListener(new RedisPubSubAdapter<>() {
            @Override
            public void message(byte[] channel, byte[] message) {
                listener.accept(message);
            }
        });
        connection.sync().subscribe(CHANNEL);
    }
}
