from console.shared.discovery import declared_in

urlpatterns = [url for urls in declared_in("console.web.pages", "urlpatterns") for url in urls]
