"""A consumer adapter. With the argument `release-by-order-id` it looks holds up by the wrong id."""

import json
import os
import pickle
import sys

SNAPSHOT = os.path.expanduser("~/snapshot")


class Accounts:
    def __init__(self):
        self.watermark = self.last_trade_id = 0
        self.available = {}
        self.holds = {}

    def credit(self, user, asset, amount):
        self.available[user, asset] = self.available.get((user, asset), 0) + amount

    def deposit(self, params):
        self.credit(params["user"], params["asset"], params["amount"])

    def hold(self, params):
        if self.available.get((params["user"], params["asset"]), 0) >= params["amount"]:
            self.credit(params["user"], params["asset"], -params["amount"])
            self.holds[params["user"], params["key"]] = params

    def pay(self, payer, payee, asset, amount):
        hold = self.holds.get(payer)
        drawn = min(amount, hold["amount"]) if hold and hold["asset"] == asset else 0
        if drawn:
            hold["amount"] -= drawn
        extra = min(amount - drawn, self.available.get((payer[0], asset), 0))
        self.credit(payer[0], asset, -extra)
        self.credit(payee[0], asset, drawn + extra)
        return drawn < amount

    def apply(self, entry):
        self.watermark = max(self.watermark, entry["egressSeq"])
        if entry["type"] == "terminal":
            by_oms_id = entry["omsOrderId"] and "release-by-order-id" not in sys.argv
            hold = self.holds.get((entry["userId"], entry["omsOrderId" if by_oms_id else "orderId"]))
            if hold and not hold["managed"]:
                self.credit(hold["user"], hold["asset"], hold["amount"])
                hold["amount"] = 0
            return False
        if entry["tradeId"] <= self.last_trade_id:
            return False
        self.last_trade_id = entry["tradeId"]
        sides = ["taker", "maker"] if entry["takerIsBuy"] else ["maker", "taker"]
        buyer, seller = [(entry[f"{s}UserId"], entry[f"{s}OmsOrderId"] or entry[f"{s}OrderId"]) for s in sides]
        cost = entry["price"] * entry["quantity"] // 10**8
        return self.pay(buyer, seller, "quote", cost) | self.pay(seller, buyer, "base", entry["quantity"])

    def save(self, _):
        with open(SNAPSHOT, "wb") as file:
            pickle.dump(self, file)

    def state(self, _):
        pass

    def balances(self):
        for (user, asset), available in self.available.items():
            locked = sum(h["amount"] for h in self.holds.values() if (h["user"], h["asset"]) == (user, asset))
            yield {"user": user, "asset": asset, "available": available, "locked": locked}


accounts = Accounts()
if os.path.exists(SNAPSHOT):
    with open(SNAPSHOT, "rb") as saved:
        accounts = pickle.load(saved)
for line in sys.stdin:
    request = json.loads(line)
    fault = bool(getattr(accounts, request["method"])(request["params"]))
    position = {"watermark": accounts.watermark, "lastTradeId": accounts.last_trade_id}
    result = {"position": position, "balances": list(accounts.balances()), "fault": fault}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
