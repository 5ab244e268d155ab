format: 1
currencies: {gem: {}}
items: {crown: {}, potion: {}}
products:
  crown:
    consume:
      - {action: limit.count, counter: crown, max: 25, everyone: true}
      - {action: limit.count, counter: crown, max: 2}
      - {action: wallet.withdraw, currency: gem, amount: 10}
    acquire: [{action: inventory.grant, item: crown}]
  deal:
    consume:
      - {action: limit.count, counter: deal, max: 2, reset: daily, everyone: true}
      - {action: wallet.withdraw, currency: gem, amount: 1}
    acquire: [{action: inventory.grant, item: potion}]
  potion:
    consume: [{action: wallet.withdraw, currency: gem, amount: 1}]
    acquire: [{action: inventory.grant, item: potion}]
