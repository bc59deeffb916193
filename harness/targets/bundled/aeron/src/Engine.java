package lockstride;

import java.util.Comparator;
import java.util.Map;
import java.util.TreeMap;
import lockstride.sbe.BooleanType;
import lockstride.sbe.JournalTerminalEncoder;
import lockstride.sbe.JournalTradeEncoder;
import lockstride.sbe.MessageHeaderEncoder;
import lockstride.sbe.TerminalStatus;
import org.agrona.concurrent.UnsafeBuffer;

/** Lockstride's small matching engine, which journals through the codecs that the SBE tool generates. */
final class Engine {
    private static final int MARKETS = 2;

    /** Resting orders by id, which is also their order in time. */
    final Map<Long, Command> book = new TreeMap<>();
    long lastTradeId;

    private final Journal journal;
    private final UnsafeBuffer message = new UnsafeBuffer(new byte[128]);
    private final MessageHeaderEncoder header = new MessageHeaderEncoder();
    private long egressSeq;
    private long timestamp;

    Engine(Journal journal) {
        this.journal = journal;
    }

    void apply(Command command, long position, long time) {
        if (command.market() < 1 || command.market() > MARKETS) {
            return;
        }
        egressSeq = position;
        timestamp = time;
        Command old = book.get(command.order());
        switch (command.kind()) {
            case "cancel" -> {
                book.remove(command.order());
                terminal(command.order(), old == null ? 0 : old.oms(), command, TerminalStatus.CANCELLED);
            }
            case "amend" -> {
                if (old == null) {
                    terminal(command.order(), 0, command, TerminalStatus.REJECTED);
                } else if (isValid(command)) {
                    book.remove(old.id());
                    place(new Command(command.id(), "limit", 0, old.oms(), old.user(), old.market(), old.buy(),
                        command.price(), command.quantity()));
                }
            }
            default -> place(command);
        }
    }

    private static boolean isValid(Command order) {
        return order.price() > 0 && order.quantity() > 0;
    }

    private void place(Command taker) {
        long left = taker.quantity();
        for (Command maker; isValid(taker) && left > 0 && (maker = bestFor(taker)) != null; ) {
            long quantity = Math.min(left, maker.quantity());
            trade(taker, maker, quantity);
            left -= quantity;
            book.put(maker.id(), maker.leaving(maker.quantity() - quantity));
            if (quantity == maker.quantity()) {
                book.remove(maker.id());
                terminal(maker.id(), maker.oms(), maker, TerminalStatus.FILLED);
            }
        }
        if (isValid(taker) && left > 0 && taker.kind().equals("limit")) {
            book.put(taker.id(), taker.leaving(left));
        } else {
            TerminalStatus afterTrades = left == 0 ? TerminalStatus.FILLED : TerminalStatus.CANCELLED;
            terminal(taker.id(), taker.oms(), taker, left == taker.quantity() ? TerminalStatus.REJECTED : afterTrades);
        }
    }

    private Command bestFor(Command taker) {
        long sign = taker.buy() ? 1 : -1;
        return book.values().stream()
            .filter(maker -> maker.market() == taker.market() && maker.buy() != taker.buy())
            .filter(maker -> sign * maker.price() <= sign * taker.price())
            .min(Comparator.comparingLong(maker -> sign * maker.price()))
            .orElse(null);
    }

    private void trade(Command taker, Command maker, long quantity) {
        JournalTradeEncoder trade = new JournalTradeEncoder().wrapAndApplyHeader(message, 0, header)
            .egressSeq(egressSeq).tradeId(++lastTradeId).marketId(taker.market()).timestamp(timestamp)
            .takerOrderId(taker.id()).takerUserId(taker.user()).takerOmsOrderId(taker.oms())
            .makerOrderId(maker.id()).makerUserId(maker.user()).makerOmsOrderId(maker.oms())
            .price(maker.price()).quantity(quantity).takerIsBuy(taker.buy() ? BooleanType.TRUE : BooleanType.FALSE);
        journal.append(message, trade.limit());
    }

    private void terminal(long orderId, long omsOrderId, Command owner, TerminalStatus status) {
        JournalTerminalEncoder terminal = new JournalTerminalEncoder().wrapAndApplyHeader(message, 0, header)
            .egressSeq(egressSeq).orderId(orderId).omsOrderId(omsOrderId).userId(owner.user())
            .marketId(owner.market()).status(status).timestamp(timestamp);
        journal.append(message, terminal.limit());
    }
}
