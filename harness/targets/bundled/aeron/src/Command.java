package lockstride;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import org.agrona.DirectBuffer;

/** One command of the load. The cluster's log holds it as JSON. */
record Command(long id, String kind, long order, long oms, long user, int market, boolean buy, long price, long quantity) {
    static Command read(DirectBuffer buffer, int offset, int length) {
        return Harness.JSON.fromJson(buffer.getStringWithoutLengthUtf8(offset, length), Command.class);
    }

    ByteBuffer bytes() {
        return ByteBuffer.wrap(Harness.JSON.toJson(this).getBytes(StandardCharsets.UTF_8));
    }

    Command leaving(long rest) {
        return new Command(id, kind, order, oms, user, market, buy, price, rest);
    }
}
