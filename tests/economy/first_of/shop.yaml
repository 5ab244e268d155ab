format: 1
currencies: {gem: }
items: {ticket: , potion: , 1_1: }
products:
  pull:
    consume:
      - &either
        action: pay.first_of
        options:
          - [{action: inventory.consume, item: ticket}]
          - [{action: wallet.withdraw, currency: gem, amount: 150}]
    acquire: &potion [{action: inventory.grant, item: potion}]
  twice:
    consume: [{action: wallet.withdraw, currency: gem, amount: 5}, *either, *either]
    acquire: *potion
  daily:
    consume:
      - action: pay.first_of
        options:
          - [{action: limit.count, counter: free, max: 1}]
          - [{action: inventory.consume, item: 1_1}, {action: wallet.withdraw, currency: gem, amount: 1}]
          - [{action: limit.count, counter: paid, max: 1}, {action: wallet.withdraw, currency: gem, amount: 50}]
    acquire: *potion
  raid:
    consume: [*either, {action: guild.join}]
    acquire: *potion
  ladder:
    consume: [{action: wallet.withdraw, currency: gem, amount: 5}]
    step_up: {after_last: stay, stages: [{consume: [*either], acquire: *potion}]}
