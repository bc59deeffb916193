package lockstride;

/** Decides, for one epoch, which entries go on to the consumer. */
final class Filter {
    enum Action { FORWARD, SKIP, HALT }

    private final long watermark;
    private long lastTradeId;

    Filter(long watermark, long lastTradeId) {
        this.watermark = watermark;
        this.lastTradeId = lastTradeId;
    }

    Action onTrade(long tradeId) {
        if (tradeId <= lastTradeId) {
            return Action.SKIP;
        }
        return tradeId == ++lastTradeId ? Action.FORWARD : Action.HALT;
    }

    Action onTerminal(long egressSeq) {
        return egressSeq < watermark ? Action.SKIP : Action.FORWARD;
    }
}
