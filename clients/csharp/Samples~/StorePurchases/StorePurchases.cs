using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;
using Twinstep.Models;
using UnityEngine;
using UnityEngine.Purchasing;

namespace Twinstep.Samples
{
    /// <summary>Sells packs through Unity IAP 5. Make one for each player's client, and dispose of both together.</summary>
    public sealed class StorePurchases : IDisposable
    {
#if UNITY_ANDROID
        const string StoreName = "google";
#else
        const string StoreName = "apple";
#endif

        readonly StoreController store = UnityIAPServices.StoreController();
        readonly Dictionary<string, PendingOrder> openOrders = new Dictionary<string, PendingOrder>();
        readonly TwinstepClient client;
        readonly Action<Outcome> show;
        string accountToken;

        /// <param name="client">The signed-in player's.</param>
        /// <param name="show">Shows an outcome, and then acknowledges it. An order may have been paid, whatever its outcome.</param>
        public StorePurchases(TwinstepClient client, Action<Outcome> show)
        {
            this.client = client;
            this.show = show;
            store.OnPurchasePending += Present;
            store.OnProductsFetched += FetchOpenOrders;
            store.OnPurchaseFailed += Failed;
        }

        /// <summary>Returns the packs to offer. Orders that an earlier launch left open are presented again.</summary>
        public async Task<IReadOnlyList<PackView>> Connect()
        {
            var packs = await client.GetPacksInFull();
            await store.Connect();
            accountToken = packs.AccountToken;
            store.FetchProducts(packs.Entries.Select(pack => new ProductDefinition(IdOf(pack), ProductType.Consumable)).ToList());
            return packs.Entries;
        }

        /// <summary>Offer only a pack that is Available now, since a paid order is delivered even past its limit.</summary>
        public void Buy(PackView pack)
        {
            // With this, the order can be credited only to this player, even if the game never returns.
            store.AppleStoreExtendedService?.SetAppAccountToken(Guid.Parse(accountToken));
            store.GooglePlayStoreExtendedService?.SetObfuscatedAccountId(accountToken);
            store.PurchaseProduct(IdOf(pack));
        }

        /// <summary>Pass it the outcomes of Resume and of push too, since they may settle an open order.</summary>
        public void Handle(Outcome outcome)
        {
            if (outcome.MayFinishAtStore && openOrders.TryGetValue(outcome.Request["receipt"].AsString(), out var order))
            {
                openOrders.Remove(ReceiptOf(order));
                // On Google Play, confirming would consume it, which the server does by itself.
                if (order.Info.Apple != null) store.ConfirmPurchase(order);
            }
            show(outcome);
        }

        public void Dispose()
        {
            store.OnPurchasePending -= Present;
            store.OnProductsFetched -= FetchOpenOrders;
            store.OnPurchaseFailed -= Failed;
        }

        async void Present(PendingOrder order)
        {
            openOrders[ReceiptOf(order)] = order;
            Handle(await client.PresentReceipt(StoreName, ReceiptOf(order)));
        }

        void FetchOpenOrders(List<Product> _) => store.FetchPurchases();

        static void Failed(FailedOrder order) => Debug.Log($"The store sold nothing: {order.FailureReason}");

        static string IdOf(PackView pack) => pack.Ids.TryGetValue(StoreName, out var id) ? id : pack.Id;

        // On Google Play, TransactionID is the purchase token.
        static string ReceiptOf(PendingOrder order) => order.Info.Apple?.jwsRepresentation ?? order.Info.TransactionID;
    }
}
