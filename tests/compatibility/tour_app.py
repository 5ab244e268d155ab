"""The tour's app. Its worker prints every built-in event."""

from twinstep import App, Service

app = App()
app.job("mail.send")(Service(echo=True))
app.subscriber("all", "transaction.*", "lottery.*", "inbox.*", "store.*")(Service(echo=True))
