package lockstride;

import io.aeron.logbuffer.FragmentHandler;
import io.aeron.logbuffer.Header;
import java.util.LinkedHashMap;
import java.util.Map;
import lockstride.sbe.BooleanType;
import lockstride.sbe.JournalTerminalDecoder;
import lockstride.sbe.JournalTradeDecoder;
import lockstride.sbe.MessageHeaderDecoder;
import org.agrona.DirectBuffer;

/** Decodes each message with the generated codecs, and forwards what the filter lets through. */
final class Forwarder implements FragmentHandler {
    private final MessageHeaderDecoder header = new MessageHeaderDecoder();
    private final JournalTradeDecoder trade = new JournalTradeDecoder();
    private final JournalTerminalDecoder terminal = new JournalTerminalDecoder();
    private final Filter filter;
    private boolean halted;

    Forwarder(Filter filter) {
        this.filter = filter;
    }

    boolean isHalted() {
        return halted;
    }

    @Override
    public void onFragment(DirectBuffer buffer, int offset, int length, Header frame) {
        header.wrap(buffer, offset);
        if (halted || header.schemaId() != JournalTradeDecoder.SCHEMA_ID) {
            return;
        }
        int room = length - MessageHeaderDecoder.ENCODED_LENGTH;
        if (header.templateId() == JournalTradeDecoder.TEMPLATE_ID) {
            trade.wrapAndApplyHeader(buffer, offset, header);
            if (isWhole(room, JournalTradeDecoder.takerOmsOrderIdEncodingOffset())
                && passes(filter.onTrade(trade.tradeId()))) {
                forwardTrade(header.blockLength() >= JournalTradeDecoder.BLOCK_LENGTH);
            }
        } else if (header.templateId() == JournalTerminalDecoder.TEMPLATE_ID) {
            terminal.wrapAndApplyHeader(buffer, offset, header);
            if (isWhole(room, JournalTerminalDecoder.omsOrderIdEncodingOffset())
                && passes(filter.onTerminal(terminal.egressSeq()))) {
                forwardTerminal(header.blockLength() >= JournalTerminalDecoder.BLOCK_LENGTH);
            }
        }
    }

    private boolean isWhole(int room, int blockOfLayoutA) {
        halted = header.blockLength() < blockOfLayoutA || header.blockLength() > room;
        return !halted;
    }

    private boolean passes(Filter.Action action) {
        halted = action == Filter.Action.HALT;
        return action == Filter.Action.FORWARD;
    }

    /** Both layouts have version 1, so the generated decoders cannot tell that layout A has no OMS ids. */
    private void forwardTrade(boolean hasOmsIds) {
        Map<String, Object> entry = entry("trade", trade.egressSeq(), trade.marketId(), trade.timestamp());
        entry.put("tradeId", trade.tradeId());
        entry.put("takerOrderId", trade.takerOrderId());
        entry.put("takerUserId", trade.takerUserId());
        entry.put("makerOrderId", trade.makerOrderId());
        entry.put("makerUserId", trade.makerUserId());
        entry.put("price", trade.price());
        entry.put("quantity", trade.quantity());
        entry.put("takerIsBuy", trade.takerIsBuy() == BooleanType.TRUE);
        if (hasOmsIds) {
            entry.put("takerOmsOrderId", trade.takerOmsOrderId());
            entry.put("makerOmsOrderId", trade.makerOmsOrderId());
        }
        Harness.tell("forward", entry);
    }

    private void forwardTerminal(boolean hasOmsId) {
        Map<String, Object> entry = entry("terminal", terminal.egressSeq(), terminal.marketId(), terminal.timestamp());
        entry.put("orderId", terminal.orderId());
        entry.put("userId", terminal.userId());
        entry.put("status", terminal.status());
        if (hasOmsId) {
            entry.put("omsOrderId", terminal.omsOrderId());
        }
        Harness.tell("forward", entry);
    }

    private static Map<String, Object> entry(String type, long egressSeq, int marketId, long timestamp) {
        return new LinkedHashMap<>(Map.of("type", type, "egressSeq", egressSeq, "marketId", marketId, "timestamp", timestamp));
    }
}
