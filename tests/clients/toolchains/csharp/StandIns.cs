// Our own declarations of the few members of Unity and Unity IAP 5 that the adapters and samples use.
// They let that code compile. They do nothing, and prove nothing about Unity.
#pragma warning disable CS0067
using System;
using System.Collections.Generic;
using System.Threading.Tasks;

namespace UnityEngine
{
    public class MonoBehaviour { }
    public class AsyncOperation { public bool isDone => throw null; }
    public static class Application { public static string persistentDataPath => throw null; }
    public static class Time { public static double realtimeSinceStartupAsDouble => throw null; }

    public static class Debug
    {
        public static void Log(object message) => throw null;
        public static void LogException(Exception exception) => throw null;
    }

    public static class GUILayout
    {
        public static void Label(string text) => throw null;
        public static bool Button(string text) => throw null;
    }

    public static class PlayerPrefs
    {
        public static bool HasKey(string key) => throw null;
        public static string GetString(string key) => throw null;
        public static void SetString(string key, string value) => throw null;
        public static void Save() => throw null;
    }
}

namespace UnityEngine.Networking
{
    public class DownloadHandler { public string text => throw null; }
    public class DownloadHandlerBuffer : DownloadHandler { }
    public class UploadHandler { }
    public class UploadHandlerRaw : UploadHandler { public UploadHandlerRaw(byte[] data) { } }

    public class UnityWebRequest : IDisposable
    {
        public enum Result { InProgress, Success, ConnectionError, ProtocolError, DataProcessingError }

        public UnityWebRequest(string url, string method) { }
        public DownloadHandler downloadHandler { get; set; }
        public UploadHandler uploadHandler { get; set; }
        public int timeout { get; set; }
        public int redirectLimit { get; set; }
        public Result result => throw null;
        public string error => throw null;
        public long responseCode => throw null;
        public void SetRequestHeader(string name, string value) => throw null;
        public string GetResponseHeader(string name) => throw null;
        public AsyncOperation SendWebRequest() => throw null;
        public void Dispose() => throw null;
    }
}

namespace UnityEngine.Purchasing
{
    public enum ProductType { Consumable }
    public enum PurchaseFailureReason { UserCancelled }
    public class Product { }
    public class ProductDefinition { public ProductDefinition(string id, ProductType type) { } }
    public class PendingOrder { public IOrderInfo Info => throw null; }
    public class FailedOrder { public PurchaseFailureReason FailureReason => throw null; }
    public interface IAppleOrderInfo { string jwsRepresentation { get; } }
    public interface IAppleStoreExtendedService { void SetAppAccountToken(Guid token); }
    public interface IGooglePlayStoreExtendedService { void SetObfuscatedAccountId(string accountId); }
    public static class UnityIAPServices { public static StoreController StoreController() => throw null; }

    public interface IOrderInfo
    {
        IAppleOrderInfo Apple { get; }
        string TransactionID { get; }
    }

    public class StoreController
    {
        public event Action<PendingOrder> OnPurchasePending;
        public event Action<FailedOrder> OnPurchaseFailed;
        public event Action<List<Product>> OnProductsFetched;
        public IAppleStoreExtendedService AppleStoreExtendedService => throw null;
        public IGooglePlayStoreExtendedService GooglePlayStoreExtendedService => throw null;
        public Task Connect() => throw null;
        public void FetchProducts(List<ProductDefinition> products) => throw null;
        public void FetchPurchases() => throw null;
        public void PurchaseProduct(string productId) => throw null;
        public void ConfirmPurchase(PendingOrder order) => throw null;
    }
}
