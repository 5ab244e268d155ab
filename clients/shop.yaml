# The shop that the scenarios buy from.
format: 1
currencies: {gem: {}}
items: {potion: {}, elixir: {}, ether: {}}
products:
  potion:
    consume: [{action: wallet.withdraw, currency: gem, amount: 100}]
    acquire: [{action: inventory.grant, item: potion}]
packs:
  gems_1000:
    price: {amount: 1200, currency: JPY}
    paid: {currency: gem, amount: 1000}
