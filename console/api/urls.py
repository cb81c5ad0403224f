from console.discovery import declared_in

urlpatterns = [url for urls in declared_in("console.api.views", "urlpatterns") for url in urls]
