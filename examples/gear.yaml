format: 1
currencies:
  gold: {name: Gold}
items:
  ore: {name: Ore}
products:
  sword:
    consume:
      - {action: wallet.withdraw, currency: gold, amount: 100}
    acquire:
      - {action: gear.roll, base: sword, attack: 10, spread: 20}
